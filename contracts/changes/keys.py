"""Every key of the format, classed by when a change to it is a weakening.

A key is listed under the class that declares it, and so holds wherever that class is used.
"""

from contracts.changes import judges as when
from contracts.changes.judges import Judge
from contracts.format.base import Section

SAFE = Judge(when.never, "")
UNCLASSED = Judge(when.always, "Oncely cannot tell whether that is safe")
CONNECTION = Judge(when.always, "calls may go to a new destination, or as someone else")
_REQUEST = Judge(when.always, "the provider may be asked something else")
_READING = Judge(when.always, "an answer may be taken to mean something else")
_SIGNING = Judge(when.always, "other events may be believed")
_FINDING_OUT = Judge(when.unless_added, "there is one way less to learn an outcome")
_SENSITIVE = Judge(when.if_uncovered, "a value is no longer encrypted and masked")
_OFFSET = Judge(when.always, "an effect is offset in another way, or at other times")
_TIERS = Judge(when.if_any_amount_needs_less, "some amounts need less approval")
_COUNTING = "budgets and tiers may count a call differently"
_TWINS = "a repeat under a new key may pass more easily"
_UNCHECKED = "a call may be sent to a target that is not as it should be"
_UNCOMPARED = "objects or calls may be left out of the comparison"
_RESENDING = "a call may be sent again after the provider has forgotten its key"

# Keys that are judged alike share an entry.
_TABLE: dict[str, dict[str, Judge]] = {
    "Contract": {
        "name description summary owner runbook retry reconcile limits recovery": SAFE,
        "effect": Judge(when.if_taken_more_lightly, "its calls are handled with less care"),
        "arguments": UNCLASSED,  # `schemas` judges it, keyword by keyword.
        "immaterial": Judge(when.unless_reordered, "other calls count as the same"),
        "sensitive sensitive_result": _SENSITIVE,
        "amount": Judge(when.unless_added, _COUNTING),
        "currency": Judge(when.if_amounts_are_read_anew, _COUNTING),
        "account": CONNECTION,
        "target": Judge(when.unless_added, "calls that took turns may run at once"),
        "duplicates": Judge(when.if_fewer_twins_are_refused, _TWINS),
        "call": _REQUEST,
        "idempotency": Judge(when.unless_added, "the provider can no longer tell a repeat"),
        "lookup status webhook statement": _FINDING_OUT,
        "precondition": Judge(when.unless_added, _UNCHECKED),
        "recheck": Judge(when.if_any_lost, "an effect that is undone later may go unnoticed"),
        "approval": UNCLASSED,  # A policy is always in force, so only its keys change.
        "compensation": Judge(when.always, "what can be offset, and by which tool, changes"),
        "sandbox": Judge(when.unless_removed, "drills have a new destination"),
    },
    "Approval": {
        "when": Judge(when.unless_it_holds_more_often, "fewer calls may need approval"),
        "approvers": Judge(when.if_less, "fewer people must agree"),
        "groups": Judge(when.if_others_may_approve, "other people may approve"),
        "tiers": _TIERS,
        "editable": Judge(when.if_any_gained, "an approver may change more of a call"),
        "require_on_behalf_of": Judge(when.if_less, "people may approve calls made for them"),
        "decide_within": SAFE,
        "valid_for": Judge(when.if_more, "an older approval still counts"),
    },
    "Tier": {"above currency approvers groups": _TIERS},
    "Duplicates": {
        "same": Judge(when.if_twins_must_share_more, _TWINS),
        "within": Judge(when.if_less, _TWINS),
        "then": Judge(when.if_asking, _TWINS),
    },
    "Idempotency": {
        "header field": Judge(when.always, "the provider may not find the key"),
        "window": Judge(when.if_more, _RESENDING),
        "margin": Judge(when.if_window_is_used_longer, _RESENDING),
    },
    "CallSection": {"timeout request_id": SAFE, "object_id object result": _READING},
    "Reader": {"outcomes done not_done order": _READING},
    "Rule": {"when is": _READING},
    "StatusRule": {"status": _READING},
    "AnswerRule": {"cause retry_after retry_at detail": _READING},
    "Listing": {"items more next": _READING, "max_pages": SAFE},
    "Lookup": {
        "match object_id": _READING,
        "settle": Judge(when.if_less, "an effect that is slow to show may be made again"),
        "max_age": Judge(when.if_more, "an effect that is no longer listed may be made again"),
        "timeout": SAFE,
        "proves_absence": Judge(when.if_less, "more doubts are left to people"),
        "author": Judge(when.unless_added, "someone else's object may count as the effect"),
    },
    "Statement": {
        "tag object_id": _READING,
        "when covers author": Judge(when.unless_removed, _UNCOMPARED),
        "settle padding max_age": Judge(when.unless_longer, _UNCOMPARED),
        "every": Judge(when.if_more, "a difference is found later, or never"),
        "timeout": SAFE,
    },
    "Author": {"match": _READING},
    "Status": {"object": _READING, "timeout": SAFE},
    "Precondition": {
        "when": Judge(when.unless_removed, _UNCHECKED),
        "require": Judge(when.unless_it_holds_less_often, _UNCHECKED),
        "version": Judge(when.unless_added, _UNCHECKED),
        "show": Judge(when.unless_added, "approvers may see less of the target"),
        "if_match": Judge(when.if_less, _UNCHECKED),
        "timeout": SAFE,
    },
    "Webhook": {
        "style signature secret": _SIGNING,
        "tolerance": Judge(when.if_more, "older events are believed"),
        "event_id when object tag object_id": _READING,
        "reply": SAFE,
    },
    "Signature": {
        "header value prefix algorithm encoding secret_encoding text timestamp": _SIGNING,
    },
    "Compensation": {
        "tool arguments when within on_partial": _OFFSET,
        "residual deadline": SAFE,
    },
    "Recovery": {
        "dashboard priority large_amount target": SAFE,
        "abandon_policies": Judge(when.if_any_gained, "a case may be given up on new grounds"),
    },
    # However these are set, a call is sent again only where that is safe.
    "Backoff": {"first_delay max_delay deadline": SAFE},
    "Retry": {"attempts": SAFE},
    "Reconcile": {"pending": SAFE},
    "Limits": {"concurrency rate retries circuit": SAFE},
    "Rate": {"count per": SAFE},
    "Circuit": {"failures cool_down": SAFE},
    "Sandbox": {"arguments samples fill ledger": SAFE},
    # Transports. Any key of one that is installed from elsewhere is UNCLASSED.
    "HttpConnection": {
        "base_url headers query basic oauth2 ca_file cert_file key_file proxy": CONNECTION,
        "traceparent": SAFE,
    },
    "Basic": {"username password": CONNECTION},
    "OAuth2": {
        "token_url client_id client_secret refresh_token scope audience credentials_in": CONNECTION
    },
    "HttpRequest": {"method path query headers json form body styles": _REQUEST},
    "Styles": {"path query headers form": _REQUEST},
    "Style": {"style explode": _REQUEST},
    "McpServer": {"command env cwd url headers served": CONNECTION},
    "Served": {
        "server definition instructions": _REQUEST,
        "idempotent": Judge(when.if_less, _TWINS),
        "unaccepted digest": SAFE,
    },
    "ToolCall": {"tool arguments": _REQUEST},
    "MailServer": {"host port security sender username password ca_file": CONNECTION},
    "Mail": {"to cc bcc reply_to subject text html": _REQUEST},
    "Service": {
        "service region endpoint_url profile": CONNECTION,
        "access_key_id secret_access_key session_token": CONNECTION,
    },
    "Action": {"action parameters": _REQUEST},
    "Module": {"module secrets": CONNECTION},
    "FunctionCall": {"function arguments": _REQUEST},
    "RunnerFunction": {"revision": SAFE},
}
JUDGES = {
    (section, key): judge
    for section, entries in _TABLE.items()
    for keys, judge in entries.items()
    for key in keys.split()
}


def judge_of(section: type[Section], key: str) -> Judge | None:
    ours = (it for it in section.__mro__ if it.__module__.startswith(("contracts.", "connectors.")))
    return next(filter(None, (JUDGES.get((it.__name__, key)) for it in ours)), None)
