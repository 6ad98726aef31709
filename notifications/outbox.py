"""Queueing a message in the commit that it tells of."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings

from contracts.models import Tool
from foundation.text import spelled_out
from notifications.models import Channel, Notification
from operations.models import Operation
from operations.writer import Change
from tenants.models import Principal
from tenants.permissions import holders_of
from tenants.roles import Action

Topic = Channel.Topic

KEEP_TRYING_FOR = timedelta(hours=24)
_LONGEST_LINE = 300
# What chat services would turn into a mention, or a link under other words.
_MARKUP = re.compile(r"[<>]|(?<![\w.])@|(?<=\])\(")
_LOOKALIKES = {"<": "\u2039", ">": "\u203a", "@": "\uff20", "(": " ("}


def notify(
    change: Change,
    about: Operation | Tool,
    topic: Topic,
    title: str,
    lines: Iterable[str],
    path: str,
    *,
    people: Callable[[], Iterable[Principal]] | None = None,
    approval_id: UUID | None = None,
    at: datetime | None = None,
) -> None:
    """Queues a message, ending in a link to the console's `path`, for each channel that wants it.

    A personal channel sends it to `people`, by default the tool's operators. The text must hold no
    sensitive value; `op.summary` holds none.
    """
    due_at = at or change.now
    body = "\n".join([*map(_inert, lines), "", settings.ONCELY_PUBLIC_URL + path])
    tenant_id = about.tenant_id
    tool_id, name = (
        (about.pk, about.name) if isinstance(about, Tool) else (about.tool_id, about.contract.name)
    )
    for channel in change.cached(_channels, tenant_id):
        if not channel.wants(topic, name):
            continue
        readers: list[Principal | None] = [None]
        if channel.is_personal:
            everyone = people() if people else holders_of(Action.OPERATE, tenant_id, tool_id)
            readers = [person for person in everyone if person.email]
        for reader in readers:
            message = Notification(
                channel=channel,
                person=reader,
                approval_id=approval_id,
                title=_inert(title),
                body=body,
                due_at=due_at,
                give_up_at=due_at + KEEP_TRYING_FOR,
            )
            change.add(message)


def _inert(text: str) -> str:
    """One line in which an agent's words can neither hide, nor mention, nor pose as a link."""
    line = " ".join(spelled_out(text).split())
    line = line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…"
    return _MARKUP.sub(lambda found: _LOOKALIKES[found[0]], line)


def _channels(tenant_id: int) -> list[Channel]:
    return list(Channel.objects.filter(tenant=tenant_id))
