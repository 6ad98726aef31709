import base64
import json
import re
import threading
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from typing import Any
from urllib.parse import urlsplit

import boto3
from botocore import xform_name
from botocore.awsrequest import AWSPreparedRequest
from botocore.config import Config
from botocore.exceptions import ClientError, NoCredentialsError, ParamValidationError
from botocore.model import OperationModel
from botocore.response import StreamingBody

from connectors.aws.errors import BAD_CREDENTIALS, meaning_of
from connectors.aws.format import Service
from connectors.handover import Handover
from connectors.http.replies import Reply, as_response
from connectors.transport import MAX_ANSWER_BYTES, NoAnswer
from contracts.answers import Cause, Outcome
from contracts.format.environment import NotConfigured
from contracts.responses import Response

_REGION_IN_HOST = re.compile(r"(?:^|\.)([a-z]{2,4}(?:-[a-z]+)+-\d+)(?=\.)")
_QUOTED_VALUE = re.compile(r", value: .*?(?=, type: <class)", re.DOTALL)
# Sessions are not thread-safe, and hold the service models, which are slow to load.
_sessions_lock = threading.Lock()


def call(service: Service, handover: Handover) -> None:
    request = handover.exchange.request
    with closing(_client(service, handover.exchange.seconds_left())) as client:
        if request["action"] not in client.meta.service_model.operation_names:
            handover.deliver(_rejected(f"{service.service} has no action {request['action']}."))
            return
        if objection := _of_another_region(request.get("parameters", {}), client.meta.region_name):
            handover.deliver(_rejected(objection))
            return
        client.meta.events.register("before-send", partial(_guard_sending, handover))
        try:
            answer = getattr(client, xform_name(request["action"]))(**request.get("parameters", {}))
        except ClientError as error:
            answer = error.response
        except ParamValidationError as error:
            handover.deliver(_rejected(_QUOTED_VALUE.sub("", str(error))))
            return
        except NoCredentialsError:
            raise NotConfigured(
                "boto3 found no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
                "or give the worker a role."
            ) from None
        action = client.meta.service_model.operation_model(request["action"])
        handover.deliver(_response(answer, action))


def _of_another_region(parameters: dict[str, Any], region: str) -> str:
    """SQS ignores a queue URL's host, and would use the queue of that name in our own region."""
    host = urlsplit(str(parameters.get("QueueUrl", ""))).hostname or ""
    named = ["us-east-1"] if host == "queue.amazonaws.com" else _REGION_IN_HOST.findall(host)
    if named and region not in named:
        return f"The queue is in {named[0]}, and this tool works in {region}. Nothing was sent."
    return ""


def _client(service: Service, timeout: float) -> Any:
    """A new one for each exchange, so that no connection is stale."""
    config = Config(  # type: ignore[call-arg]
        # `max_attempts: 1` would allow one retry.
        retries={"total_max_attempts": 1, "mode": "standard"},
        connect_timeout=timeout,
        read_timeout=timeout,
        ignore_configured_endpoint_urls=True,
    )
    secret, token = service.secret_access_key, service.session_token
    with _sessions_lock:
        return _session(service.profile.resolve()).client(  # type: ignore[call-overload]
            service.service,
            region_name=service.region.resolve(),
            endpoint_url=service.endpoint_url.resolve() or None,
            aws_access_key_id=service.access_key_id.resolve() or None,
            aws_secret_access_key=secret and (secret.resolve() or None),
            aws_session_token=token and (token.resolve() or None),
            config=config,
        )


@cache
def _session(profile: str) -> boto3.Session:
    return boto3.Session(profile_name=profile or None)


def _guard_sending(handover: Handover, request: AWSPreparedRequest, **_: Any) -> None:
    if handover.begun:
        raise NoAnswer("AWS redirected the call, and it was not sent again.", Cause.UNREADABLE)
    body = request.body.encode() if isinstance(request.body, str) else request.body
    if body and isinstance(body, bytes):
        # The body is asked for once the connection stands, and without it nothing can happen.
        request.body = _after_beginning(handover, body)  # type: ignore[assignment]
    else:
        handover.begin()


def _after_beginning(handover: Handover, body: bytes) -> Iterator[bytes]:
    handover.begin()
    yield body


def _response(answer: dict[str, Any], action: OperationModel) -> Response:
    metadata = answer.pop("ResponseMetadata")
    plain = as_response(Reply(metadata["HTTPStatusCode"], metadata["HTTPHeaders"], b""))
    code = answer.get("Error", {}).get("Code", "")
    outcome, cause = meaning_of(answer, action, plain)
    return replace(
        plain,
        outcome=outcome,
        cause=cause,
        json=json.loads(json.dumps(answer, default=_as_json)),
        request_id=metadata.get("RequestId", ""),
        detail=code,
        is_forbidden=plain.status != 401 and code not in BAD_CREDENTIALS,
        extra={"error": code},
    )


def _as_json(value: datetime | bytes | StreamingBody) -> str:
    if isinstance(value, datetime):
        return value.isoformat()
    content = value if isinstance(value, bytes) else value.read(MAX_ANSWER_BYTES + 1)
    if len(content) > MAX_ANSWER_BYTES:
        raise NoAnswer("The answer is too large to read.", Cause.UNREADABLE)
    return base64.b64encode(content).decode()


def _rejected(detail: str) -> Response:
    return Response(
        outcome=Outcome.FAILED, cause=Cause.REJECTED, detail=detail, extra={"error": ""}
    )
