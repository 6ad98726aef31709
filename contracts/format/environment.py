"""A contract's settings: text whose values are read when they are used, and never stored."""

import os
import re
from functools import cached_property, lru_cache
from typing import Annotated, Any, Self

from pydantic import AfterValidator
from pydantic_core import CoreSchema, core_schema

from contracts.format import secret_files
from contracts.format.credentials import (
    SHORTEST_KEY,
    Guess,
    concealed,
    hints_at_a_secret,
    is_url,
    keys_in,
    login_in,
    names_a_secret,
    names_no_secret,
    spellings,
)
from contracts.format.reach import NotConfigured as NotConfigured
from contracts.format.sources import Kind, Reference, Source
from contracts.templates import TemplateMistake

_REFERENCE = re.compile(
    r"\$\{(?:(account\.|)([A-Za-z_]\w*)|(file:)((?:/|~/)[^{}\0]*?))(?::-([^}]*))?\}", re.ASCII
)
_ONE_PART_OF_A_URL = re.compile(r"(?!\.+$)[\w.~:+=,!*-]+", re.ASCII)


class Setting(str):
    """Text with `${NAME}`, `${account.NAME}` or `${file:/path}`. Each may end in `:-default`."""

    source = Source()

    def reading(self, source: Source) -> Self:
        """A copy that gets its values there."""
        copy = type(self)(self)
        copy.source, copy.pieces, copy.references = source, self.pieces, self.references
        return copy

    def resolve(self) -> str:
        return "".join(p if isinstance(p, str) else self.source.value(p) for p in self.pieces)

    def values(self) -> list[str]:
        """What the references hold, or "". A default is part of the contract, and no value."""
        return [self._value(reference) for reference in self.references]

    def without_tokens(self, text: str) -> str:
        """For what is pinned: a token that can be replaced at run time stays as it is written."""
        for reference, value in zip(self.references, self.values(), strict=True):
            is_a_token = reference.kind is not Kind.VARIABLE and names_a_secret(_name_of(reference))
            if is_a_token and len(value) >= SHORTEST_KEY:
                text = text.replace(value, str(reference))
        return text

    def _value(self, reference: Reference) -> str:
        try:
            return self.source.held(reference.kind, reference.name)
        except NotConfigured:
            return ""

    def secrets(self) -> tuple[str, ...]:
        """What of that is kept out of sight, and what its files held before."""
        if not self.references:
            return ()
        values = self.values()
        secrets = _secrets_in(type(self), str(self), tuple(values))
        for at, reference in enumerate(self.references):
            for held in secret_files.held_by(reference.name):
                if held != values[at]:
                    then = (*values[:at], held, *values[at + 1 :])
                    secrets += _secrets_in(type(self), str(self), then)
        return secrets

    @cached_property
    def pieces(self) -> tuple[str | Reference, ...]:
        pieces: list[str | Reference] = []
        end = 0
        for found in _REFERENCE.finditer(self):
            kind, name = Kind(found[1] or found[3] or ""), found[2] or found[4]
            pieces += self[end : found.start()], Reference(kind, name, found[5])
            end = found.end()
        return tuple(filter(None, (*pieces, self[end:])))

    @cached_property
    def references(self) -> tuple[Reference, ...]:
        return tuple(piece for piece in self.pieces if isinstance(piece, Reference))

    @property
    def variables(self) -> list[str]:
        return [each.name for each in self.references if each.kind is Kind.VARIABLE]

    def reads(self, *kinds: Kind) -> bool:
        return any(reference.kind in kinds for reference in self.references)

    @property
    def is_literal(self) -> bool:
        return not self.references

    @classmethod
    def parse(cls, value: Any) -> Self:
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise ValueError("must be text; put it in quotes")
        setting = cls(value)
        rest = _REFERENCE.sub("", setting)
        if "${" in rest:
            raise ValueError(
                "write an environment variable as ${NAME}, an account's value as "
                "${account.NAME}, and a file as ${file:/its/whole/path}"
            )
        if "{{" in rest:
            raise ValueError("cannot hold a template: arguments never choose the connection")
        return setting

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(cls.parse)

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: Any) -> dict[str, Any]:
        return {"type": ["string", "number"]}


class Secret(Setting):
    """A credential: it is not written in the contract, and is scrubbed from answers."""

    @classmethod
    def parse(cls, value: Any) -> Self:
        secret = super().parse(value)
        if secret.is_literal or any(reference.default for reference in secret.references):
            raise ValueError(
                "holds a credential, and contracts are stored and shown; "
                "put it in an environment variable and write ${NAME} here"
            )
        return secret


class MaybeSecret(Setting):
    """Handed to the provider, so what its variables hold is a credential unless named otherwise."""


class FilePath(Setting):
    """Names a file, such as a certificate, which must be within the tenant's reach."""

    def resolve(self) -> str:
        if path := super().resolve():
            self.source.reach.require_file(path, f"The file {self}")
        return path


class UrlSetting(Setting):
    """A value from an account or a file may begin it, or else stays within one of its parts."""

    def resolve(self) -> str:
        url = ""
        for piece, following in zip(self.pieces, (*self.pieces[1:], "/"), strict=False):
            text = piece if isinstance(piece, str) else self.source.value(piece)
            is_checked = isinstance(piece, Reference) and piece.kind is not Kind.VARIABLE
            if is_checked and url and text and not _stays_in_place(url, text, str(following)):
                raise NotConfigured(
                    f"The value of {piece} could lead {self} to another host or path. "
                    "It may hold letters, digits and . - _ ~ : + = , ! *"
                )
            url += text
        return url


def _stays_in_place(before: str, value: str, after: str) -> bool:
    lengthens_the_host = re.search(r"://[^/]*[^\W_]$", before) and after[0] in "/:?"
    return bool(_ONE_PART_OF_A_URL.fullmatch(value)) and not lengthens_the_host


class Address(UrlSetting):
    """The URL that requests go to. It is shown without the secrets in it."""

    def without_tokens(self, text: str) -> str:
        """The host is pinned, whatever names it."""
        origin, path = re.split(r"(?<![:/])(?=/)|$", text, maxsplit=1)
        return origin + super().without_tokens(path)

    def conceal(self, destination: str) -> str:
        # A password may be rotated, and a short one may be in the path by chance.
        login = login_in(self.resolve())
        secrets = (s for s in self.secrets() if len(s) >= SHORTEST_KEY or s not in login)
        return concealed(destination, tuple(secrets))


@lru_cache(maxsize=16_384)
def _secrets_in(kind: type[Setting], text: str, values: tuple[str, ...]) -> tuple[str, ...]:
    setting = kind(text)
    held = {each: value for each, value in zip(setting.references, values, strict=True) if value}
    whole = "".join(
        each if isinstance(each, str) else held.get(each) or each.default or ""
        for each in setting.pieces
    )
    public = {v for r, v in held.items() if r.kind is Kind.VARIABLE and names_no_secret(r.name)}
    keys = [key for key in keys_in(whole, is_secret=False) if key not in setting]
    keys = [key for key in keys if key not in public]
    secrets = []
    for reference, value in held.items():
        is_secret = isinstance(setting, Secret) or hints_at_a_secret(_name_of(reference))
        if reference.kind is not Kind.VARIABLE:
            secrets += texts_to_hide(value, is_secret=is_secret)
        elif is_url(value):
            secrets += keys_in(value, is_secret=is_secret) + [value] * isinstance(setting, Secret)
        elif is_secret:
            secrets.append(value)
        elif value not in public:
            is_handed_over = isinstance(setting, MaybeSecret) and not _is_a_file(value)
            if is_handed_over or any(value in key for key in keys):
                secrets.append(Guess(value))
    # Of two equal texts the first is kept, so a known secret is not taken for a guess.
    return tuple(dict.fromkeys(text for each in secrets + keys for text in spellings(each)))


def texts_to_hide(value: str, *, is_secret: bool) -> list[str]:
    """Nothing that an account or a file holds is shown, whatever its name."""
    texts = [value.strip(), *keys_in(value, is_secret=is_secret)]
    if "\n" in value:
        texts += [line.strip() for line in value.splitlines() if len(line.strip()) >= 16]
    if url := re.match(r"\w+://(?:[^/]*@)?([^/?#]+)", value):
        # An error names the host alone.
        texts.append(Guess(url[1]))
    return texts if is_secret else [Guess(text) for text in texts]


def _name_of(reference: Reference) -> str:
    return reference.name.rpartition("/")[2].partition(".")[0] or reference.name


def _is_a_file(value: str) -> bool:
    return value.startswith("/") and os.path.exists(value)  # noqa: PTH110 (it never raises)


def _marking_secrets(settings: dict[str, Setting]) -> dict[str, Setting]:
    marked, found = dict(settings), []
    for name, setting in settings.items():
        if any(map(names_a_secret, (name, *map(_name_of, setting.references)))):
            try:
                marked[name] = Secret.parse(setting)
            except ValueError as error:
                found.append(((name,), str(error)))
        elif not names_no_secret(name):
            marked[name] = MaybeSecret(setting)
    if found:
        raise TemplateMistake(*found)
    return marked


# Headers, parameters or variables. Those that are named like a credential are Secrets.
NamedSettings = Annotated[dict[str, Setting], AfterValidator(_marking_secrets)]
