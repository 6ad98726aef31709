"""What the add pages ask for. The services check the values."""

from datetime import timedelta

from django import forms

from foundation.durations import parse_duration
from foundation.errors import INVALID_REQUEST, Refusal
from tenants.roles import PERSON_ROLES

TOOLS_HELP = "Names or globs, like payments.*, mail.send. They cover tools applied later."


def optional_duration(written: str) -> timedelta | None:
    try:
        return parse_duration(written) if written.strip() else None
    except ValueError as error:
        raise Refusal(INVALID_REQUEST, f"{error}.") from None


class AgentForm(forms.Form):
    name = forms.CharField()
    tools = forms.CharField(initial="*", help_text=TOOLS_HELP)
    accounts = forms.CharField(
        initial="*",
        required=False,
        help_text="Names or globs, like acme, eu-*. If empty, every account.",
    )
    acts_for = forms.CharField(
        label="On behalf of",
        required=False,
        help_text="Optional. Every call is then made for this person, who cannot approve it.",
    )
    expires_in = forms.CharField(
        label="Key expires in", required=False, help_text="Optional, like 90d."
    )


class PersonForm(forms.Form):
    name = forms.CharField(help_text="What they sign in with.")
    email = forms.CharField(label="Mail address", required=False)
    roles = forms.MultipleChoiceField(
        choices=[(role.value, role.label) for role in PERSON_ROLES],
        widget=forms.CheckboxSelectMultiple,
    )
    tools = forms.CharField(initial="*", help_text=TOOLS_HELP)


class GroupForm(forms.Form):
    name = forms.CharField(help_text="What a contract's approval section calls it.")
