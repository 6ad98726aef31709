"""The page of reasons against the code. Reasons are plain strings, so the source is searched."""

import ast
import re
from collections import defaultdict

from contracts.answers import Cause
from tests.support.processes import ROOT

PACKAGES = ("operations", "approvals", "reconciliation", "recovery")
HOLDS_A_REASON = {"reason", "stop_reason", "conflict", "objection"}


def name_of(node):
    if isinstance(node, ast.Subscript):
        return node.slice.value if isinstance(node.slice, ast.Constant) else name_of(node.value)
    return getattr(node, "id", None) or getattr(node, "attr", None)


def parameters(node):
    if isinstance(node, ast.ClassDef):
        return [name_of(each.target) for each in node.body if isinstance(each, ast.AnnAssign)]
    return [each.arg for each in node.args.args if each.arg != "self"]


def flows(trees):
    """For each name, what is assigned to it, passed as it or returned by it, with its module."""
    nodes = [(tree, node) for tree in trees for node in ast.walk(tree)]
    signatures, values = defaultdict(list), defaultdict(list)
    for _, node in nodes:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            signatures[node.name].append(parameters(node))
    for tree, node in nodes:
        match node:
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=given)):
                pairs = zip(map(name_of, targets), given, strict=True)
            case ast.Assign(targets=[target]) | ast.AnnAssign(target) | ast.NamedExpr(target):
                pairs = [(name_of(target), node.value)]
            case ast.FunctionDef():
                returns = (each for each in ast.walk(node) if isinstance(each, ast.Return))
                pairs = [(node.name, each.value) for each in returns]
            case ast.Call():
                pairs = [(each.arg, each.value) for each in node.keywords]
                for names in signatures[name_of(node.func)]:
                    if len(node.args) <= len(names):
                        pairs += zip(names, node.args, strict=False)
            case _:
                continue
        for name, value in pairs:
            values[name].append((tree, value))
    return values


def alternatives(node):
    """The literals and names, one of which gives an expression its value."""
    match node:
        case ast.BoolOp(values=parts) | ast.Dict(values=parts):
            pass
        case ast.IfExp():
            parts = [node.body, node.orelse]
        case ast.Subscript() | ast.NamedExpr():
            parts = [node.value]
        case ast.Call(ast.Attribute(table, "get"), [_, *default]):
            parts = [table, *default]
        case _:
            return [node]
    return [each for part in parts for each in alternatives(part)]


def reasons_in(sources):
    values = flows([ast.parse(source) for source in sources])
    found, seen = set(), set()
    waiting = [each for name in HOLDS_A_REASON for each in values[name]]
    while waiting:
        tree, value = waiting.pop()
        for node in set(alternatives(value)) - seen:
            seen.add(node)
            match node:
                case ast.Constant(str(text)) if re.fullmatch("[a-z_]+", text):
                    found.add(text)
                case ast.Call(function):
                    waiting += values[name_of(function)]
                case ast.Name(name) | ast.Attribute(attr=name) if name.isupper():
                    waiting += values[name]
                case ast.Name(name):
                    waiting += [each for each in values[name] if each[0] is tree]
    return found


def test_the_page_has_every_reason_and_no_other():
    paths = [path for package in PACKAGES for path in (ROOT / package).rglob("*.py")]
    in_code = reasons_in(path.read_text() for path in paths if "migrations" not in path.parts)
    # An attempt's cause is its reason, and the first one is a column's default.
    in_code |= {*Cause, "submitted"} - {Cause.ANSWERED}
    # These say why observing ended, on the tenant's audit trail.
    in_code -= {"enforced", "time_ran_out"}
    on_page = set(re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/reasons.md").read_text(), re.M))
    assert (in_code - on_page, on_page - in_code) == (set(), set())
