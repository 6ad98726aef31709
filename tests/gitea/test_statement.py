"""Closing the books of a real Gitea."""

from tests.gitea.contracts import contracts
from tests.gitea.test_gitea import TOOL, repository  # noqa: F401
from tests.statements.office import Office, cases
from tests.support.gitea import OWNER, PAGE


def test_an_issue_made_by_hand_is_found_and_ordinary_mistakes_open_no_case(
    world,
    gitea,
    repository,  # noqa: F811
):
    def apply(**mistake):
        statement = {
            "path": f"/repos/{OWNER}/{repository}/issues",
            "query": {"state": "all", "since": "{{ period.start | isotime }}", "limit": 100},
            "items": "response.json",
            "tag": "item.body",
            "more": "response.links.next is defined",
            "next": {"page": "{{ page + 1 }}"},
        }
        world.apply(*contracts(repository, statement=statement | mistake))

    office = Office(world)
    apply()
    for number in range(PAGE + 2):
        world.submit(TOOL, {"repo": repository, "title": f"Order {number}"})
    office.settle()
    gitea.close_issue(repository, 1)
    assert office.differences(tool=TOOL) == []

    apply(more="response.json | length == 100")
    assert "says that it goes on" in office.why_incomplete(tool=TOOL)
    apply(tag="item.title")
    assert "not at item.title" in office.why_incomplete(tool=TOOL)
    apply(query={})
    assert office.reconcile(tool=TOOL)["statements"][0]["left_out"] == 1
    assert not cases()

    apply()
    gitea.open_issue(repository, "By hand")
    gitea.api.delete(f"/repos/{OWNER}/{repository}/issues/2")
    assert office.differences(tool=TOOL) == [("missing", "2"), ("untagged", str(PAGE + 3))]
    assert list(cases().values()) == ["effect_missing"]
