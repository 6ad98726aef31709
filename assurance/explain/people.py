"""What was asked for, who allowed it, and what was done to put it right."""

from collections.abc import Iterator

from approvals.models import Amendment, Approval, Waiver
from assurance.explain.record import Record, when, words
from foundation import exact_json
from operations.states import State
from recovery.models import Case, Proposal


def intent(record: Record) -> Iterator[str]:
    op = record.op
    for_whom = f" for {op.on_behalf_of}" if op.on_behalf_of else ""
    yield f"{op.requester.label} asked{for_whom} at {when(op.created_at)}: {op.summary}"
    if op.parent_id:
        yield f"It compensates operation {op.parent_id}."
    if op.managed_workflow_id:
        yield f"It belongs to workflow {op.managed_workflow_id}."
    for asked in record.events("cancel_requested"):
        yield f"{asked.actor} asked to cancel it at {when(asked.at)}."
    yield from map(_amendment, op.amendments.select_related("person"))
    if op.purged_at:
        yield f"Its arguments and stated intent were purged at {when(op.purged_at)}."
        return
    yield f"Stated intent: {op.intent}" if op.intent else "No intent was stated."
    label = "Arguments, as changed" if op.amended_fingerprint else "Arguments"
    yield f"{label}: {exact_json.dumps(op.arguments, ensure_ascii=False)}"


def authorisation(record: Record) -> Iterator[str]:
    op = record.op
    destination = f", at {op.destination}" if op.destination else ""
    yield f"The call is {op.contract.name}, contract version {op.version.number}{destination}."
    if op.account:
        yield f"It is bound to the account {op.account}."
    waived = [event.data for event in record.events("hold_waived")]
    for each in waived:
        yield (
            f"It would have been {Waiver.Kind(each['hold']).label}, but {each['observed_by']} "
            f"had the tool observed. {each['rule']}"
        )
    if not record.approvals and record.attempts and not waived:
        yield f"Policy asked for no approval, so the permission of {op.requester.label} sufficed."
    elif not record.approvals:
        yield "No approval has been asked for."
    for approval in record.approvals:
        yield from _approval(approval)
    if op.stop_reason == "authority_revoked":
        yield "The requester lost the right to make this call, so sending was stopped."


def compensation(record: Record) -> Iterator[str]:
    op, declared = record.op, record.op.contract.compensation
    refusals = record.events("compensation_refused")
    if not (record.compensations or refusals or op.state == State.COMPENSATED):
        yield "Not tried." if declared else "Not tried; the contract declares none."
    for refusal in refusals:
        yield f"It could not be started at {when(refusal.at)} ({words(refusal.data['code'])})."
    for each in record.compensations:
        yield f"Operation {each.id} ({each.contract.name}): {words(each.state)}."
    if op.state == State.COMPENSATED:
        residue = f" What is left: {declared.residual}" if declared and declared.residual else ""
        yield f"Finished at {when(op.state_since)} ({words(op.reason)}).{residue}"


def recovery(record: Record) -> Iterator[str]:
    case = record.case
    if case is None:
        yield "Nobody; no case was opened."
        return
    for opened in record.events("case_opened", "case_reopened"):
        verb = "opened" if opened.kind == "case_opened" else "reopened"
        yield f"Case {case.id} {verb} at {when(opened.at)} ({words(opened.data['cause'])})."
    yield from map(_proposal, record.proposals)
    if case.closed_at is None:
        yield "The case is still open."
        return
    by = "the provider's evidence" if case.resolution == Case.BY_EVIDENCE else "that remedy"
    check = f" The check after closing: {case.closing_check}." if case.closing_check else ""
    yield f"It was closed at {when(case.closed_at)} by {by}.{check}"


def _amendment(amendment: Amendment) -> str:
    def written(value: object) -> str:
        return "nothing" if value is None else exact_json.dumps(value, ensure_ascii=False)

    changes = [f"{n} from {written(was)} to {written(now)}" for n, was, now in amendment.changes]
    what = ", ".join(changes) or "its arguments"
    comment = f": {amendment.comment}" if amendment.comment else "."
    return f"{amendment.person.label} changed {what} at {when(amendment.at)}{comment}"


def _approval(approval: Approval) -> Iterator[str]:
    yield (
        f"Approval of digest {approval.digest} was asked for at {when(approval.requested_at)} "
        f"(approvers needed: {approval.needed}). It is {approval.status}. {approval.ending}"
    ).strip()
    for decision in approval.decisions.all():
        comment = f": {decision.comment}" if decision.comment else "."
        yield (
            f"{decision.person.label} {decision.get_choice_display()} it "
            f"at {when(decision.at)}{comment}"
        )


def _proposal(proposal: Proposal) -> str:
    proposed = (
        f"{proposal.proposed_by.label} proposed {proposal.remedy} at {when(proposal.proposed_at)}"
    )
    if proposal.ended_at is None:
        fate = "nobody has confirmed it"
    elif proposal.decided_by:
        fate = f"{proposal.decided_by.label} {proposal.status} it at {when(proposal.ended_at)}"
    else:
        fate = f"it was {proposal.get_status_display().lower()} at {when(proposal.ended_at)}"
    grounds = f" Grounds: {proposal.evidence}" if proposal.evidence else ""
    return f"{proposed}; {fate}.{grounds}"
