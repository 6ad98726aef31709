"""The posted forms of a page, as a browser would read them."""

from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urljoin

# A password is not kept for its typist.
_NOT_TEXT = ("checkbox", "radio", "password")


@dataclass
class Form:
    page: str
    action: str
    # The addresses that its buttons post to, each with the field that the button adds.
    buttons: list[tuple[str, dict]] = field(default_factory=list)
    hidden: dict[str, list[str]] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)


class _Reader(HTMLParser):
    def __init__(self, address):
        super().__init__()
        self.address, self.forms, self.form, self.by_id = address, [], None, {}

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        name, kind, value = given.get("name"), given.get("type"), given.get("value") or ""
        if tag == "form" and given.get("method", "").lower() == "post":
            self.form = Form(self.address, urljoin(self.address, given.get("action", "")))
            self.forms.append(self.form)
            self.by_id[given.get("id")] = self.form
        elif not self.form:
            return
        elif tag == "button":
            form = self.by_id[given["form"]] if "form" in given else self.form
            target = urljoin(self.address, given.get("formaction", form.action))
            form.buttons.append((target, {name: value} if name else {}))
        elif name and kind == "hidden":
            self.form.hidden.setdefault(name, []).append(value)
        elif name and tag in ("input", "textarea") and kind not in _NOT_TEXT:
            self.form.texts[name] = value

    def handle_endtag(self, tag):
        if tag == "form":
            self.form = None


def forms_of(response, address) -> list[Form]:
    reader = _Reader(address)
    reader.feed(response.text)
    return reader.forms


def form_at(client, address, target) -> dict:
    """The hidden fields of the form on that page that posts to `target`."""
    return next(
        form.hidden
        for form in forms_of(client.get(address), address)
        if any(to == target for to, _ in form.buttons)
    )
