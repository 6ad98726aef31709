"""What the run reads straight from Oncely's database."""

import json
from collections import defaultdict
from math import inf

from operations.states import State
from tests.chaos.verdict import SETTLED

# Named one by one, so that an index finds them however many have settled.
_UNSETTLED = ", ".join(f"'{state}'" for state in State.values if state not in SETTLED)


def unsettled(database) -> dict[str, str]:
    """States, by operation id."""
    query = f"""SELECT id::text, state FROM operations_operation
        WHERE tenant_id = (SELECT min(id) FROM tenants_tenant) AND state IN ({_UNSETTLED})"""
    return dict(database.ask(query))


def end_the_wait_of_doubts(database) -> set[str]:
    """The one thing that the run writes. They then get a case, and so count against Oncely."""
    query = """UPDATE operations_operation SET reconcile_deadline = now()
        WHERE in_doubt AND state = 'outcome_unknown' AND reconcile_deadline > now()
        RETURNING id::text"""
    return {each for (each,) in database.ask(query)}


def among(database, ids) -> set[str]:
    listed = ",".join(ids)
    query = f"SELECT id::text FROM operations_operation WHERE id = ANY('{{{listed}}}')"
    return {each for (each,) in database.ask(query)}


def histories(database) -> dict[str, list[str]]:
    states = defaultdict(list)
    query = "SELECT chain::text, data FROM audit_event WHERE kind = 'moved' ORDER BY seq"
    for chain, data in database.ask(query):
        states[chain].append(json.loads(data)["state"])
    return dict(states)


def told_at(database) -> dict[str, float]:
    """By operation id: the last moment at which its case, or an incident naming it, was open."""
    query = """
        SELECT operation_id::text, extract(epoch FROM closed_at) FROM recovery_case UNION ALL
        SELECT substring(detail FROM '[0-9a-f-]{36}'), extract(epoch FROM closed_at)
        FROM operations_incident ORDER BY 2 NULLS LAST"""
    return {name: float(closed or inf) for name, closed in database.ask(query) if name}


def tools_by_tag(database) -> dict[str, str]:
    query = "SELECT tag, name FROM operations_operation JOIN contracts_tool t ON t.id = tool_id"
    return dict(database.ask(query))


def tools_with_a_withdrawal(database) -> set[str]:
    query = """SELECT name FROM operations_standing JOIN contracts_tool t ON t.id = tool_id
        WHERE status = 'withdrawn'"""
    return {name for (name,) in database.ask(query)}
