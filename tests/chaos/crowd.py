"""The agents, approvers and operators, who all go through the REST API."""

import time
from collections import defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from math import inf
from threading import Event

import httpx
import psycopg

from tests.chaos import stored
from tests.chaos.plan import SETTLE, TIMEOUT
from tests.chaos.verdict import SETTLED, offsets_of

PATIENCE = 180
# Set when a run is interrupted, so that nobody waits for servers that are gone.
interrupted = Event()
HANDS = 4
# Of so many operations, the first are asked for one by one and the rest in a batch.
GROUP, ALONE = 30, 5


def insist(request, *arguments, **options) -> httpx.Response:
    """Repeats a request until Oncely answers it, as a caller with a stable key may."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        try:
            response = request(*arguments, **options)
        except httpx.TransportError:
            pass
        else:
            assert response.status_code != 500, f"{response.url}: {response.text}"
            if response.status_code not in (429, 503):
                return response
        if interrupted.wait(0.2):
            raise InterruptedError
    raise TimeoutError(f"No answer to {arguments} in {PATIENCE}s.")


def every(api, path, **query) -> list:
    page = insist(api.get, path, params=query or None).raise_for_status().json()
    results = page["results"]
    while page["next"]:
        page = insist(api.get, page["next"]).raise_for_status().json()
        results += page["results"]
    return results


def side_by_side(work, items):
    with ThreadPoolExecutor(HANDS) as pool:
        list(pool.map(work, items))


def in_requests(intents):
    for start in range(0, len(intents), GROUP):
        group = intents[start : start + GROUP]
        yield from ([intent] for intent in group[:ALONE])
        if batch := group[ALONE:]:
            yield batch


class Agents:
    def __init__(self, api, database):
        self.api = api
        self._database = database
        # Every operation id that Oncely gave out, by key.
        self.accepted = defaultdict(set)
        self.to_compensate = deque()
        # The keys whose operations a failover may have lost.
        self.lost_keys = set()
        self._begun = []
        # By key: when its latest request was answered.
        self._answered = {}

    def begin(self, intents):
        self._answered.update((intent.charge, inf) for intent in intents)
        self._begun += intents
        self.pursue(intents)

    def pursue(self, intents):
        answers = self._submit_together(intents) if len(intents) > 1 else [None]
        for intent, operation in zip(intents, answers, strict=True):
            self._follow_up(intent, operation or self._submit(intent))

    def _follow_up(self, intent, operation):
        operation_id = (self._submit(intent) if intent.repeated else operation)["id"]
        if intent.cancelled:
            insist(self.api.post, f"/operations/{operation_id}/cancel")
        self._answered[intent.charge] = time.monotonic()
        if intent.compensated:
            self.to_compensate.append(intent)

    def after_a_failover(self, since):
        """Most repeat what may have been lost: a call, or a request to cancel or compensate.

        What was answered before `since` had reached the replica, and nothing excuses its loss.
        """
        recent = [each for each in list(self._begun) if self._answered[each.charge] >= since]
        ids = {each.charge: set(self.accepted.get(each.charge, ())) for each in recent}
        kept, again = stored.among(self._database, set().union(*ids.values())), []
        for intent in recent:
            # One that is still waiting for its answer counts, since that may be the old primary's.
            if is_missing := not ids[intent.charge] & kept:
                self.lost_keys.add(intent.charge)
            if not intent.forgotten and (is_missing or intent.cancelled or intent.compensated):
                again.append(intent)
        side_by_side(self.pursue, in_requests(again))

    def compensate(self):
        """Asks, twice, to offset the chosen operations that have succeeded by now."""
        waiting = list(self.to_compensate)
        try:
            unsettled = stored.unsettled(self._database).keys()
        except psycopg.OperationalError:
            return
        due = [each for each in waiting if unsettled.isdisjoint(set(self.accepted[each.charge]))]
        side_by_side(self._compensate, due)

    def _compensate(self, intent):
        self._answered[intent.charge] = inf
        operation = self._submit(intent)
        for _ in range(2 if operation["state"] == "succeeded" else 0):
            insist(self.api.post, f"/operations/{operation['id']}/compensate")
        self._answered[intent.charge] = time.monotonic()
        if operation["state"] in SETTLED:
            self.to_compensate.remove(intent)

    def _submit_together(self, intents) -> list[dict | None]:
        """None for each that was refused."""
        asked = [
            {"tool": each.tool, "arguments": each.arguments, "idempotency_key": each.charge}
            for each in intents
        ]
        response = insist(self.api.post, "/operations/batch", json={"operations": asked})
        answers = [each.get("operation") for each in response.raise_for_status().json()["results"]]
        for intent, operation in zip(intents, answers, strict=True):
            if operation:
                self.accepted[intent.charge].add(operation["id"])
        return answers

    def _submit(self, intent) -> dict:
        response = insist(self.api.submit, intent.tool, intent.arguments, key=intent.charge)
        operation = response.raise_for_status().json()
        self.accepted[intent.charge].add(operation["id"])
        return operation


class Approver:
    def __init__(self, api, intents):
        self.api = api
        self.approved = set()
        self._unwanted = {intent.charge for intent in intents if intent.rejected}

    def decide(self):
        side_by_side(self._decide, every(self.api, "/operations", state="awaiting_approval"))

    def _decide(self, operation):
        if not (approval := operation["approval"]):
            return
        wanted = operation["arguments"].get("charge") not in self._unwanted
        if wanted:
            self.approved.add(operation["id"])
        path = f"/approvals/{approval['id']}/{'approve' if wanted else 'reject'}"
        insist(self.api.post, path, json={"digest": approval["digest"], "comment": "Seen."})


class Operators:
    """Two people who read the provider's ledger before they close a case."""

    def __init__(self, first, second, provider):
        self._first = first
        self._second = second
        self._provider = provider
        self._seen = {}
        self._resent = set()

    def work(self):
        listed = every(self._first, "/operations", state="manual_review")
        tags = {each["case"]["id"]: each["tag"] for each in listed if each["case"]}
        now = time.monotonic()
        # A careful person waits out the provider's lag, as Oncely does.
        seen = {case: self._seen.get(case, now) for case in tags}
        self._seen = {case: at for case, at in seen.items() if now - at <= TIMEOUT + SETTLE}
        due = [case for case in seen if case not in self._seen]
        side_by_side(lambda case: self._close(f"/cases/{case}", tags[case]), due)

    def _close(self, path, tag):
        """A step that is refused, as after new evidence, is left for the next round."""
        claimed = insist(self._first.post, f"{path}/claim")
        if not claimed.is_success:
            return
        case = claimed.json()
        legal = [option["remedy"] for option in case["remedies"] if option["legal"]]
        if tag in self._resent:
            # An approver who rejects it would do so for ever.
            legal = [remedy for remedy in legal if remedy != "resend"]
        remedy = next(filter(legal.__contains__, self._true_remedies(tag)), None)
        if remedy is None:
            return
        proposal = {"remedy": remedy, "version": case["version"], "evidence": "Read the ledger."}
        proposed = insist(self._first.post, f"{path}/propose", json=proposal)
        if proposed.is_success:
            version = {"version": proposed.json()["version"]}
            insist(self._second.post, f"{path}/confirm", json=version)
            if remedy == "resend":
                self._resent.add(tag)

    def _true_remedies(self, tag) -> list[str]:
        ledger = self._provider.ledger
        effects = ledger.effects(tag)
        offsets = offsets_of(effects, ledger)
        if any(entry.status == "pending" for entry in effects + offsets):
            return []
        if offsets:
            return ["mark_compensated"]
        if effects:
            return ["mark_succeeded"]
        send_again = int(tag[-1], 16) % 2
        return ["resend", "mark_failed"] if send_again else ["mark_failed"]
