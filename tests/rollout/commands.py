from click.testing import CliRunner

from audit.models import Event


def run(command, *words, status=0) -> str:
    result = CliRunner().invoke(command, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def trail(world, prefix) -> list[tuple[str, dict]]:
    events = Event.objects.filter(chain=world.tenant.audit_chain, kind__startswith=prefix)
    return [(event.kind, event.data) for event in events.order_by("seq")]
