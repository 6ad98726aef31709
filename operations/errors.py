from foundation.errors import Code

KEY_REQUIRED = Code("idempotency_key_required", 400, "The request has no idempotency key")
INVALID_KEY = Code("invalid_idempotency_key", 400, "The idempotency key is malformed")
UNKNOWN_TOOL = Code("unknown_tool", 400, "There is no such tool")
TOOL_RETIRED = Code("tool_retired", 400, "The tool takes no new calls")
UNKNOWN_ACCOUNT = Code("unknown_account", 400, "There is no such account")
ACCOUNT_IN_USE = Code("account_in_use", 409, "Operations on the account are not settled")
IDEMPOTENCY_CONFLICT = Code("idempotency_conflict", 422, "The key was used for another request")
DUPLICATE_INTENT = Code("duplicate_intent", 409, "The same thing was asked under another key")
STILL_PAUSED = Code("still_paused", 409, "A wider pause covers this")
