"""AWS's error codes, which often come under a status that says something else."""

from typing import Any

from botocore.model import OperationModel
from botocore.retries import standard

from contracts.answers import Cause, Outcome
from contracts.responses import Response

_THROTTLED = (Outcome.RETRY, Cause.RATE_LIMITED)
BAD_CREDENTIALS = (
    *("ExpiredToken", "ExpiredTokenException", "InvalidAccessKeyId", "InvalidClientTokenId"),
    *("InvalidSignatureException", "SignatureDoesNotMatch", "UnrecognizedClientException"),
)
# Where botocore has no word, or would send again what may have been done.
_BY_CODE = {
    **dict.fromkeys(("KmsThrottled", "KMS.ThrottlingException"), _THROTTLED),
    **dict.fromkeys(
        ("AccessDeniedException", *BAD_CREDENTIALS), (Outcome.FAILED, Cause.UNAUTHORIZED)
    ),
    **dict.fromkeys(
        (
            "IdempotentParameterMismatch",
            "PriorRequestNotComplete",
            "TransactionInProgressException",
        ),
        (Outcome.UNKNOWN, Cause.IN_PROGRESS),
    ),
    **dict.fromkeys(
        ("RequestTimeout", "RequestTimeoutException"), (Outcome.UNKNOWN, Cause.TIMEOUT)
    ),
}


def meaning_of(
    answer: dict[str, Any], action: OperationModel, plain: Response
) -> tuple[Outcome, Cause]:
    """`plain` is what the HTTP status alone says."""
    context = standard.RetryContext(1, operation_model=action, parsed_response=answer)
    if (code := answer.get("Error", {}).get("Code")) in _BY_CODE:
        return _BY_CODE[code]
    modelled = standard.ModeledRetryErrorDetector()
    kind = modelled.detect_error_type(context)
    if kind == modelled.THROTTLING_ERROR or standard.ThrottledRetryableChecker().is_retryable(
        context
    ):
        return _THROTTLED
    if kind == modelled.TRANSIENT_ERROR and plain.outcome is Outcome.FAILED:
        return Outcome.RETRY, Cause.SERVER_ERROR
    return plain.outcome, plain.cause
