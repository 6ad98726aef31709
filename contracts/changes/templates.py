"""Comparing templates and conditions by what they say, and not by how they are written."""

from typing import Any

from jinja2 import nodes
from jinja2.parser import Parser

from contracts.templates import Compiled, Expression
from contracts.templates.sandbox import ENVIRONMENT

_DIRECTIONS = {"gt": 1, "gteq": 1, "lt": -1, "lteq": -1}


def meaning_of(compiled: Compiled) -> Any:
    """The same whatever the spacing, quotes and brackets."""
    if isinstance(compiled, Expression):
        return repr(_tree(compiled))
    return _parsed(compiled.source)


def covers(new: Expression, old: Expression) -> bool:
    """Whether `new` is sure to hold or fail wherever `old` does. Either asks for approval."""
    return new.source is True or old.source is False or _covers(_tree(new), _tree(old))


def _tree(expression: Expression) -> nodes.Node:
    if not isinstance(expression.source, str):
        return nodes.Const(expression.source)
    return Parser(ENVIRONMENT, expression.source, state="variable").parse_expression()


def _parsed(source: Any) -> Any:
    if isinstance(source, dict):
        return {key: _parsed(value) for key, value in source.items()}
    if isinstance(source, list):
        return list(map(_parsed, source))
    if isinstance(source, str) and ("{{" in source or "{%" in source):
        # A tuple, which no text of a contract can equal.
        return (repr(ENVIRONMENT.parse(source)),)
    return source


def _covers(new: nodes.Node, old: nodes.Node) -> bool:
    if isinstance(old, nodes.Or):
        return _covers(new, old.left) and _covers(new, old.right)
    if isinstance(new, nodes.Or):
        return _covers(new.left, old) or _covers(new.right, old)
    # Only the last part of an `and` may go: one before it could have failed.
    return _is_wider(new, old) or (isinstance(old, nodes.And) and _covers(new, old.left))


def _is_wider(new: nodes.Node, old: nodes.Node) -> bool:
    """The same test, but for a bound that takes in more, or a longer list."""
    match new, old:
        case nodes.And(), nodes.And():
            return _is_wider(new.left, old.left) and _is_wider(new.right, old.right)
        case nodes.Compare(ops=[now]), nodes.Compare(ops=[was]):
            return repr(new.expr) == repr(old.expr) and _takes_in(now, was)
    return repr(new) == repr(old)


def _takes_in(new: nodes.Operand, old: nodes.Operand) -> bool:
    sign = _DIRECTIONS.get(new.op)
    match new.expr, old.expr:
        case nodes.Const(value=int() | float() as now), nodes.Const(value=int() | float() as was):
            if sign and sign == _DIRECTIONS.get(old.op):
                return (sign * now, "eq" not in new.op) <= (sign * was, "eq" not in old.op)
        case nodes.List(items=longer), nodes.List(items=shorter) if new.op == old.op == "in":
            return set(map(repr, shorter)) <= set(map(repr, longer))
    return repr(new) == repr(old)
