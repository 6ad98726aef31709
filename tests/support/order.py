"""Starts the long files first, so that no worker is still busy with one when the rest are done."""

import pytest

# Files that mostly wait alternate with files that mostly compute, to keep the cores busy.
LONG = (
    "chaos/test_chaos",
    "machine/test_machine",
    "gitea/test_gitea",
    "access/test_routes",
    "assurance/test_drill_command",
    "machine/test_mistaken",
    "bounds/test_database_faults",
    "release/test_packaging",
    "stack/test_scenarios",
    "mistakes/test_absence",
    "recovery/test_workflow_crashes",
    "machine/test_failing_over",
    "stack/test_both_modes",
    "release/test_deployment",
    "stack/test_doubt",
    "access/test_forms",
    "assurance/test_drill_checks",
    "console/test_browser",
    "failover/test_processes",
    "release/test_manual",
    "stack/test_pacing",
    "machine/test_with_runners",
    "observability/test_processes",
    "console/test_workflow_pages",
    "mcp_servers/test_reference_servers",
    "machine/test_amending",
    "secrets/test_never_shown",
    "recovery/test_walk",
    "runners/test_processes",
    "console/test_cost",
    "release/test_move",
    "agents/test_examples",
    "agents/test_made_up_keys",
    "agents/test_tool_sets",
    "tenants/test_management",
    "agents/test_mcp_server",
    "agents/test_callbacks",
    "release/test_schemathesis",
    "stack/test_waking",
    "statements/test_schedule",
)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    places = {f"tests/{name}.py": place for place, name in enumerate(LONG)}
    items.sort(key=lambda item: places.get(item.nodeid.partition("::")[0], len(LONG)))
