"""The design review asks for no drill of a tool that a drill cannot call."""

from assurance.assess.report import assess

TITLE = "A runner's function cannot be drilled"


def test_it_says_what_tests_a_runners_function(world, fleet, books):
    def severities():
        found = [item.finding for item in assess(world.tenant).items]
        return [each.severity for each in found if each.title == TITLE]

    fleet.start(books.runner())
    report = assess(world.tenant).markdown()
    assert severities() == ["risk"]
    for untrue in ("oncely drill billing", "never been tested", "`sandbox`", "operation.tag` in"):
        assert untrue not in report

    world.submit("billing.credit", {"account": "a", "amount": 5})
    fleet.wait(20)
    assert severities() == ["advice"]
