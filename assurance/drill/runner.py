"""Running a drill's checks. The database in use must be a throwaway one."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from django.db import connection

from assurance.drill import claims, faults, lists, lookups, statements
from assurance.drill.plan import Plan
from assurance.drill.results import Check, Result, Verdict
from assurance.drill.trial import Ended, Refuted, Trial
from foundation.errors import Refusal
from tenants import services
from tenants.models import DEFAULT_TENANT, Principal

_CLAIMS: dict[Check, Callable[[Trial], claims.Outcome]] = {
    Check.CALL: claims.call,
    Check.KEY: claims.key,
    Check.KEY_RACE: claims.key_race,
    Check.LOOKUP: lookups.finds_the_effect,
    Check.SETTLE: lookups.within_settle,
    Check.ABSENCE: lookups.finds_no_other,
    Check.VARIANTS: lookups.finds_variants,
    Check.PAGING: lists.past_the_first_page,
    Check.CHANGED: lists.after_a_change,
    Check.STATUS: claims.status,
    Check.STATEMENT: statements.lists_the_effect,
    Check.COMPENSATION: claims.compensation,
}
# Checks mostly wait, but a provider's sandbox tends to have a low rate limit.
_AT_ONCE = 6
# These wait out a timeout, so they start first. Paging makes the most calls, and starts last.
_SLOW = (Check.CRASH_BEFORE, Check.CRASH_AFTER, Check.LATE_REQUEST, Check.STATEMENT)


def run(plan: Plan, checks: Sequence[Check]) -> Iterator[Result]:
    """Yields each result as it comes. The first check is the plain call."""
    # The plan has been held to its own tenant's reach. Here it also reads the drill's variables.
    agent, _ = services.add_agent(services.get_tenant(DEFAULT_TENANT), "drill")
    first, *rest = checks
    yield (plain := _result(plan, agent, first))
    if plain.verdict is Verdict.FAILED:
        yield from (Result(check, Verdict.NOT_RUN, "The plain call failed.") for check in rest)
        return
    pool = ThreadPoolExecutor(_AT_ONCE if plan.calls_are_independent else 1)
    try:
        rest.sort(key=lambda check: (check is Check.PAGING, check not in _SLOW))
        futures = [pool.submit(_in_a_thread, plan, agent, check) for check in rest]
        yield from (future.result() for future in as_completed(futures))
    finally:
        pool.shutdown(cancel_futures=True)


def _in_a_thread(plan: Plan, agent: Principal, check: Check) -> Result:
    try:
        return _result(plan, agent, check)
    finally:
        connection.close()


def _result(plan: Plan, agent: Principal, check: Check) -> Result:
    began, refutes = time.monotonic(), None
    try:
        if check is Check.COMPENSATION and plan.offset is None:
            verdict = Verdict.NOT_RUN
            detail = "The compensating tool is not applied, or marks no sandbox."
        elif check in _CLAIMS:
            verdict, detail = _CLAIMS[check](Trial(plan, agent, check))
        else:
            verdict, detail = faults.scenario(plan, agent, check)
    except Refuted as refuted:
        verdict, detail, refutes = refuted.verdict, str(refuted), refuted.claim
    except Ended as ended:
        verdict, detail = ended.verdict, str(ended)
    except Refusal as refusal:
        verdict, detail = Verdict.FAILED, f"Oncely refused the sample call: {refusal.detail}"
    return Result(check, verdict, detail, round(time.monotonic() - began, 2), refutes)
