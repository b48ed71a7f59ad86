"""Runs a copy of a user's function that records both sides of each comparison that it makes.

Only the search uses it, so a wrong trace can cost strength but never a verdict.
"""

import ast
import contextlib
import linecache
import operator
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from types import CodeType, FunctionType, GeneratorType, MethodType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pacgym.arrays import Array, Floats

Site: TypeAlias = tuple[object, ...]
"""Where a comparison stands in the source."""

_PLACEHOLDER = "the trace of pacgym"
_ORDERS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_ABSOLUTE = ("abs", "absolute", "fabs")
_SELECTING = ("max", "amax", "nanmax", "min", "amin", "nanmin", "float", "item")


class Comparison(NamedTuple):
    """Each side has a last axis with its value and then its parts, if it has any.

    The parts of a maximum are its entries, and those of |x| are x and -x.
    """

    outcome: object
    low: Floats
    high: Floats
    """The side that is the larger if the outcome is true."""


def _hook(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Constant(_PLACEHOLDER), name, ast.Load()), [*arguments], [])


class _Rewriter(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        node.func = _hook("callee", node.func)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        return _hook("divided", node.left, node.right) if isinstance(node.op, ast.Div) else node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if not all(type(each) in _ORDERS for each in node.ops):
            return node
        sides = [node.left, *node.comparators]
        calls = []
        for place, order in enumerate(node.ops):
            site = _ORDERS[type(order)], node.lineno, node.col_offset, place
            calls.append(_hook("compared", ast.Constant(site), *sides[place : place + 2]))  # type: ignore[arg-type]
        return ast.BoolOp(ast.And(), calls) if calls[1:] else calls[0]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        yield from _nested(each) if isinstance(each, CodeType) else ()


def _linked(constant: object) -> object:
    if isinstance(constant, CodeType):
        return constant.replace(co_consts=tuple(map(_linked, constant.co_consts)))
    return TRACE if constant == _PLACEHOLDER else constant


@lru_cache(maxsize=256)
def _rewritten(code: CodeType) -> CodeType | None:
    """None if there is no source, or if that no longer compiles to this code."""
    linecache.checkcache(file := code.co_filename)
    with contextlib.suppress(SyntaxError, ValueError):
        tree = ast.parse("".join(linecache.getlines(file)))
        plain = compile(tree, file, "exec")
        traced = compile(ast.fix_missing_locations(_Rewriter().visit(tree)), file, "exec")
        return _linked(dict(zip(_nested(plain), _nested(traced), strict=True)).get(code))  # type: ignore[return-value]
    return None


class _Trace(threading.local):
    """The rewritten code calls its methods."""

    def __init__(self) -> None:
        self._folder: str | None = None
        self._forced: Mapping[Site, bool] = {}
        self._parts: dict[int, tuple[object, Floats]] = {}
        self.made = defaultdict[Site, list[Comparison]](list)
        """The comparisons of the latest run."""

    def run(self, function: Callable[..., object], forced: Mapping[Site, bool]) -> Any:
        """The traced function. The `forced` comparisons have these outcomes, whatever is true."""
        self.__init__()  # type: ignore[misc]
        self._forced = forced
        return self.callee(function)

    def callee(self, function: Any) -> object:
        """Functions are traced if they are from the folder of the first one."""
        name = getattr(function, "__name__", None)
        if name in _ABSOLUTE + _SELECTING:
            return partial(self._with_parts, function)
        if function is np.allclose:
            return self._all_close
        if isinstance(function, partial):
            return partial(self.callee(function.func), *function.args, **function.keywords)  # type: ignore[arg-type, misc, operator]
        if isinstance(function, MethodType):
            return MethodType(self.callee(function.__func__), function.__self__)  # type: ignore[arg-type]
        if not isinstance(function, FunctionType):
            call = type(function).__call__
            return self.callee(call.__get__(function)) if type(call) is FunctionType else function
        folder = os.path.dirname(function.__code__.co_filename)
        self._folder = self._folder or folder
        if folder != self._folder or not (code := _rewritten(function.__code__)):
            return function
        copy = FunctionType(
            code, function.__globals__, name, function.__defaults__, function.__closure__
        )
        copy.__kwdefaults__ = function.__kwdefaults__
        return copy

    def _side(self, value: object) -> Floats:
        whole = np.asarray(value, np.float64)[..., None]
        _, known = self._parts.get(id(value), (None, whole))
        # An array may have been changed in place since its parts were taken.
        return known if known is whole or np.array_equal(known[..., :1], whole) else whole

    def _with_parts(self, function: Any, /, *arguments: Any, **keywords: object) -> object:
        given = [[*each] if isinstance(each, GeneratorType) else each for each in arguments]
        result = function(*given, **keywords)
        with contextlib.suppress(Exception):  # It may be about anything but numbers.
            owner = getattr(function, "__self__", None)
            value = self._side(result)[..., :1]
            operands = [owner] if hasattr(owner, "shape") else given
            sides = map(self._side, operands[0] if isinstance(operands[0], list) else operands)
            if function.__name__ in _ABSOLUTE:
                parts = self._side(operands[0])[..., :1] * [1, -1]
            else:
                parts = np.concatenate([each[..., each.shape[-1] > 1 :].ravel() for each in sides])
                parts = parts.reshape(*value.shape[:-1], len(parts))
            self._parts[id(result)] = result, np.concatenate([value, parts], axis=-1)
        return result

    @np.errstate(all="ignore")  # A warning would name this file, and not the check.
    def divided(self, top: Any, bottom: object) -> object:
        result = top / bottom
        if id(top) in self._parts:
            with contextlib.suppress(Exception):
                self._parts[id(result)] = result, self._side(top) / self._side(bottom)[..., :1]
        return result

    def compared(self, site: Site, left: object, right: object) -> object:
        outcome = getattr(operator, str(site[0]))(left, right)
        with contextlib.suppress(Exception):
            sides = (left, right) if site[0] in ("lt", "le") else (right, left)
            self.made[site].append(Comparison(outcome, *map(self._side, sides)))
        if site not in self._forced:
            return outcome
        return outcome | True if self._forced[site] else outcome & False

    def _all_close(self, a: Array, b: Array, rtol: float = 1e-5, atol: float = 1e-8) -> bool:
        gap = self._with_parts(np.abs, np.subtract(a, b))
        return bool(np.all(self.compared(("le", "allclose"), gap, atol + rtol * np.abs(b))))  # type: ignore[call-overload]


TRACE = _Trace()
