"""Checks a parsed template, notes the fields it reads, and gives absence its meaning."""

import re
from collections.abc import Callable
from typing import Any

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from contracts.templates.sandbox import ENVIRONMENT, METHODS

# What a template reads, as far as it is spelled out: ("args", "lines", 0, "sku").
Path = tuple[Any, ...]

_STATEMENTS = (nodes.Output, nodes.If, nodes.For)
_VARIABLE = re.compile(r"\$\{((account\.)?[A-Za-z_]\w*|file:[^{}]+)(:-[^}]*)?\}")


def spelled_path(node: nodes.Node) -> Path | None:
    """The path, if the node is nothing but a name followed by constant keys."""
    match node:
        case nodes.Name():
            return (node.name,)
        case nodes.Getattr():
            key: Any = node.attr
        case nodes.Getitem(arg=nodes.Const() as constant):
            key = constant.value
        case nodes.Getitem(arg=nodes.Neg(node=nodes.Const(value=int() as index))):
            key = -index
        case _:
            return None
    owner = spelled_path(node.node)
    return None if owner is None else (*owner, key)


def refuse_variables(text: str) -> None:
    if found := _VARIABLE.search(text):
        raise ValueError(
            f"{found[0]} is read only in the connection section, such as "
            "`http`, because requests are stored and shown"
        )


class Rewriter(NodeTransformer):
    """`soften` names the filter, if any, that makes absence harmless under a top-level name."""

    def __init__(self, soften: Callable[[str], str | None]) -> None:
        self.paths: list[Path] = []
        self._soften = soften
        self._loop_names: set[str] = set()

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        if isinstance(node, nodes.Stmt) and not isinstance(node, _STATEMENTS):
            raise ValueError("only {% if %} and {% for %} blocks are allowed")
        path = spelled_path(node)
        if path is None or not isinstance(node, nodes.Expr):
            return super().visit(node, *args, **kwargs)
        if path == ("null",):
            return nodes.Const(None)
        if path[0] in self._loop_names:
            softener = self._soften("args")
        else:
            softener = self._soften(path[0])
            if path not in self.paths:
                self.paths.append(path)
        return _filter(node, softener, nodes.Const(".".join(map(str, path)))) if softener else node

    def visit_For(self, node: nodes.For) -> nodes.For:
        if self._loop_names or node.recursive:
            raise ValueError("a loop may not hold another loop")
        node.iter = _filter(self.visit(node.iter), "<loop>")
        targets = [node.target, *node.target.find_all(nodes.Name)]
        self._loop_names = {"loop"} | {n.name for n in targets if isinstance(n, nodes.Name)}
        node.body = [self.visit(child) for child in node.body]
        node.else_ = [self.visit(child) for child in node.else_]
        node.test = node.test and self.visit(node.test)
        self._loop_names = set()
        return node

    def visit_Call(self, node: nodes.Call) -> nodes.Expr:
        method = node.node
        if not isinstance(method, nodes.Getattr) or method.attr not in METHODS or node.kwargs:
            raise ValueError(f"only these methods can be called: {', '.join(sorted(METHODS))}")
        if method.attr == "get" and node.args and isinstance(node.args[0], nodes.Const):
            # Noted like a plain field, so that a misspelled name is caught.
            self.visit(nodes.Getitem(method.node, node.args[0], "load"))
        arguments = [self.visit(argument) for argument in node.args]
        return _filter(self.visit(method.node), "<method>", nodes.Const(method.attr), *arguments)

    def visit_Concat(self, node: nodes.Concat) -> nodes.Expr:
        return nodes.Concat([_filter(self.visit(part), "string") for part in node.nodes])

    def visit_Filter(self, node: nodes.Filter) -> nodes.Node:
        if node.name not in ENVIRONMENT.filters:
            known = ", ".join(sorted(name for name in ENVIRONMENT.filters if name.isalpha()))
            raise ValueError(f"there is no filter `{node.name}`; there are {known}")
        return self.generic_visit(node)

    def visit_Test(self, node: nodes.Test) -> nodes.Node:
        if node.name not in ENVIRONMENT.tests:
            raise ValueError(f"there is no test `{node.name}`")
        return self.generic_visit(node)

    def visit_TemplateData(self, node: nodes.TemplateData) -> nodes.TemplateData:
        refuse_variables(node.data)
        return node


def _filter(subject: nodes.Expr, name: str, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(subject, name, list(arguments), [], None, None)
