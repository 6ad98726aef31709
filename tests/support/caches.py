"""Tests apply much the same contracts, and reading one costs more than most tests do."""

from functools import cache

from contracts import loading, schemas
from contracts.loading.yaml_files import YamlFile
from contracts.templates.compiled import Compiled
from contracts.templates.sandbox import ENVIRONMENT

parse = cache(loading.parse)


def _by_repr(function):
    """A cache for a pure function whose argument cannot be hashed."""
    results = {}

    def cached(argument):
        if (key := repr(argument)) not in results:
            results[key] = function(argument)
        return results[key]

    return cached


_compile = _by_repr(ENVIRONMENT.from_string)
_check = _by_repr(lambda schema, mistakes=schemas._syntax_mistakes: list(mistakes(schema)))
_templates, _documents = {}, {}


def _read_once(template, source, read=Compiled.__init__):
    if (key := (type(template), repr(source))) not in _templates:
        read(template, source)
        _templates[key] = dict(vars(template))
    vars(template).update(_templates[key], source=source)


def _compose_once(file, content, compose=YamlFile._compose):
    if content not in _documents:
        _documents[content] = compose(file, content)
    return _documents[content]


def install(patch):
    """Variations on a contract, and its stored version, share its templates and its schema."""
    patch.setattr(ENVIRONMENT, "from_string", _compile)
    patch.setattr(schemas, "_syntax_mistakes", _check)
    patch.setattr(YamlFile, "_compose", _compose_once)
    patch.setattr(Compiled, "__init__", _read_once)
