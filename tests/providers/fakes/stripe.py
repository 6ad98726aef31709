"""Refunds that wait for the customer or come back from the bank, which localstripe's never do."""

from urllib.parse import parse_qsl

from tests.providers.fakes.server import Fake, Reply


class Refunds(Fake):
    routes = {
        "POST /v1/refunds": "create",
        "GET /v1/refunds": "listed",
        r"GET /v1/refunds/re_(\d+)": "get",
    }

    def __init__(self):
        super().__init__()
        self.refunds = []
        self.first_status = "succeeded"

    def create(self, request):
        tag = dict(parse_qsl(request.body.decode()))["metadata[oncely_operation]"]
        refund = {"id": f"re_{len(self.refunds)}", "object": "refund", "status": self.first_status}
        self.refunds.append(refund | {"metadata": {"oncely_operation": tag}})
        return Reply(200, self.refunds[-1])

    def listed(self, request):
        return Reply(200, {"object": "list", "data": self.refunds[::-1], "has_more": False})

    def get(self, request, number):
        return Reply(200, self.refunds[int(number)])
