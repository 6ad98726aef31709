"""The runners' program."""

import os

import httpx

from oncely_client import current
from tests.chaos import plan

provider = httpx.Client(
    base_url=os.environ["PAYMENTS_URL"],
    headers={"Authorization": f"Bearer {os.environ['PAYMENTS_KEY']}", "Connection": "close"},
    trust_env=False,
)


def ask(method, path, fields, headers):
    timeout = max(current().seconds_left(), 0.1)
    response = provider.request(method, path, json=fields, headers=headers, timeout=timeout)
    return response.status_code, response.json()


plan.runner(ask).serve()
