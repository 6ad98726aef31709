"""Finding approvals by what people know of them."""

import re
from decimal import Decimal

from django.db.models import Q

from approvals.models import Decision
from audit.search import mentioning
from operations import fingerprints
from operations.models import ModelCall

_MOST_WORDS = 12
_OF_THE_OPERATION = (
    *("summary", "arguments", "target", "intent", "on_behalf_of", "requester__name"),
    *("run_id", "workflow_id", "account"),
)
_FIELDS = ("tool__name", "status", "ending", *(f"operation__{f}" for f in _OF_THE_OPERATION))
# Whole or in part, as pages show them.
_ID = re.compile(r"[0-9a-f-]{8,}", re.I)
_AMOUNT = re.compile(r"[$€£¥₩₹]?(\d{1,3}(,\d{3}){1,5}|\d{1,18})(\.\d{1,8})?")


def matching(tenant_id: int, text: str) -> Q:
    """Every word must be somewhere, unless the whole is an idempotency key."""
    words = [word.strip("\"'“”…") for word in text.split()[:_MOST_WORDS]]
    key_hash = fingerprints.key_hash(tenant_id, text)
    by_models = ModelCall.objects.filter(plain_key_hash=key_hash).values("operation")
    by_key = Q(operation__key_hash=key_hash) | Q(operation__in=by_models)
    return by_key | Q(*(_has(word) for word in words if word))


def _has(word: str) -> Q:
    decided = Decision.objects.filter(mentioning(word, ("person__name", "comment")))
    found = mentioning(word, _FIELDS) | Q(pk__in=decided.values("approval"))
    if _ID.fullmatch(word):
        found |= Q(id__icontains=word) | Q(operation__id__icontains=word)
        found |= Q(digest__istartswith=word)
    if _AMOUNT.fullmatch(word):
        # People say 200.00 of what is stored as 20000 cents.
        amount = Decimal(re.sub(r"[^\d.]", "", word))
        found |= Q(operation__amount__in=[amount, amount * 100])
    return found
