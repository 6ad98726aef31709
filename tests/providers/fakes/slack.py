"""Posting, deleting and reading messages, as the method reference at docs.slack.dev has them."""

import time
from decimal import Decimal

from tests.providers.fakes.server import Fake, Reply

TOKEN = "slack-test-token"
BOT = "U01"
CHANNEL = "C0123ABC456"
# What Slack gives the most restricted apps, whatever `limit` they ask for.
PAGE = 15


def error(code, **headers):
    return Reply(200, {"ok": False, "error": code}, headers)


class Slack(Fake):
    routes = {
        "POST /chat.postMessage": "post",
        "POST /chat.delete": "delete",
        "GET /conversations.history": "history",
        "GET /conversations.replies": "replies",
    }

    def __init__(self):
        super().__init__()
        self.messages = []
        self.history_error = None
        self.drops_metadata = False

    def route(self, request):
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return error("invalid_auth")
        if request.path == "/auth.test":
            return Reply(200, {"ok": True, "user_id": BOT})
        if (request.query or request.json)["channel"] != CHANNEL:
            return error("channel_not_found")
        if request.method == "GET" and self.history_error:
            return error(self.history_error)
        return super().route(request)

    def add_message(self, text, **more):
        self.messages.append({"type": "message", "text": text, "ts": f"{time.time():.6f}", **more})
        time.sleep(2e-6)  # A timestamp is also the message's id.
        return self.messages[-1]

    def post(self, request):
        sent = request.json
        kept = {"metadata": sent["metadata"]}
        parent = self._find(sent.get("thread_ts"))
        if parent and parent.get("subtype") != "tombstone":
            kept["thread_ts"] = parent.setdefault("thread_ts", parent["ts"])
        if self.drops_metadata or "." in kept["metadata"]["event_type"]:
            del kept["metadata"]
        message = self.add_message(sent["text"], user=BOT, bot_id="B01", **kept)
        return Reply(200, {"ok": True, "channel": CHANNEL, "ts": message["ts"], "message": message})

    def delete(self, request):
        ts = request.json["ts"]
        if not self._find(ts):
            return error("message_not_found")
        self.remove(ts)
        return Reply(200, {"ok": True, "channel": CHANNEL, "ts": ts})

    def remove(self, ts):
        message = self._find(ts)
        if any(m.get("thread_ts") == ts != m["ts"] for m in self.messages):
            message.update(subtype="tombstone", text="This message was deleted.")
            message.pop("metadata", None)
        else:
            self.messages.remove(message)

    def history(self, request):
        top = [m for m in reversed(self.messages) if m.get("thread_ts", m["ts"]) == m["ts"]]
        return self._page(request, top)

    def replies(self, request):
        ts = request.query["ts"]
        thread = [m for m in self.messages if ts in (m["ts"], m.get("thread_ts"))]
        return self._page(request, thread) if thread else error("thread_not_found")

    def _find(self, ts):
        return next((message for message in self.messages if message["ts"] == ts), None)

    def _page(self, request, messages):
        oldest, latest = request.query.get("oldest", "0"), request.query.get("latest", "Infinity")
        ends = (oldest, latest) if request.query.get("inclusive") in ("true", "1") else ()
        messages = [
            message
            for message in messages
            if Decimal(oldest) < Decimal(message["ts"]) < Decimal(latest) or message["ts"] in ends
        ]
        if request.query.get("include_all_metadata") not in ("true", "1"):
            messages = [{k: v for k, v in m.items() if k != "metadata"} for m in messages]
        start = int(request.query.get("cursor", 0))
        page = {"ok": True, "messages": messages[start : start + PAGE], "has_more": False}
        if len(messages) > start + PAGE:
            page |= {"has_more": True, "response_metadata": {"next_cursor": str(start + PAGE)}}
        return Reply(200, page)
