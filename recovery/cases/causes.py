"""Why automation stopped, in plain words."""

_WHY = {
    "unverifiable": "The call may have arrived, and this provider cannot be asked what it did.",
    "key_expired": (
        "The call may have arrived, and the provider no longer keeps the key "
        "that would make sending it again safe."
    ),
    "lookup_unavailable": "The provider gave no usable answer to any lookup before the deadline.",
    "reconcile_deadline": "Nothing proved before the deadline that the call did or did not happen.",
    "lookup_unconfirmed": (
        "The lookup finds nothing. It has never been seen to find an effect, so that is no proof."
    ),
    "lookup_withdrawn": (
        "The lookup has been seen to be wrong, so an attempt that it did not find may have taken "
        "effect. Search the provider by hand, for a second effect too."
    ),
    "key_withdrawn": (
        "The provider has been seen to act twice on one key, so each attempt may have taken effect."
    ),
    "number_missing": (
        "It was sent again, and the list skips a number before the new object's. "
        "Look at the object of that number: an earlier attempt may have made it."
    ),
    "resend_unverified": "It was sent again, and no lookup since has shown just one effect.",
    "credentials_changed": (
        "The call may have arrived, and the credentials have changed since. "
        "Look in the account that it was sent to."
    ),
    "account_removed": (
        "The call may have arrived, and its account was removed, so the provider cannot be asked. "
        "Look by hand, or set the account again."
    ),
    "still_running": "The call was still running at its deadline, and was never heard to end.",
    "multi_status": "The provider answered for each part by itself, and no rule reads that.",
    "effect_grew": "A part was compensated, and the provider has done more of the call since.",
    "pending_too_long": "The provider took the call, and has not finished it in the time allowed.",
    "partial_effect": "The provider did only a part of what was asked.",
    "duplicate_effect": "The provider shows more than one effect for this one operation.",
    "conflicting_evidence": "Two pieces of evidence disagree about the same object.",
    "effect_missing": "It was reported done, but a complete lookup or statement does not show it.",
    "effect_reversed": "It was reported done, and the provider now says otherwise.",
    "late_effect": "It was reported to have done nothing, and the provider now shows an effect.",
    "unexpected_object": (
        "It was stopped before any send, and yet the provider shows an object with its tag. "
        "A send may have been lost in a restore, or another installation may have made it."
    ),
    "late_evidence": "New evidence arrived after people had given up.",
    "lost_in_restore": (
        "The database went back in time, and this call may have been made in the time that it "
        "lost. No lookup can rule that out. Search the provider by its arguments."
    ),
    "processing_failed": "Oncely itself failed on this operation again and again. See its log.",
    "retries_exhausted": "The call may have arrived, and every attempt allowed has been made.",
    "retry_deadline_passed": "The call may have arrived, and the time for retries is over.",
    "expired": "The call may have arrived, and the operation has expired since.",
    "cancelled": "The call may have arrived before it was cancelled.",
    "compensation_refused": "The effect should be compensated, and that could not be started.",
    "compensation_failed": "The effect stands, and its compensation did not succeed.",
    "compensation_unknown": (
        "It took effect, and people could not find out whether its compensation did too."
    ),
    "compensation_overdue": "The effect's compensation was not confirmed before its deadline.",
    "compensation_contradicted": "New evidence goes against what was reported of its compensation.",
}


def why_stopped(cause: str) -> str:
    return _WHY.get(cause, f"The call may have arrived, and may not be sent again ({cause}).")
