"""Translate formulas such as ``"k * glucose * oxygen"`` into the machine's instructions."""

import ast
import re
from collections.abc import Mapping
from functools import reduce

from .._utils.typing import Formula
from .._utils.validation import check_known
from .machine import Op

_OPERATORS = {
    ast.Add: Op.ADD,
    ast.Sub: Op.SUBTRACT,
    ast.Mult: Op.MULTIPLY,
    ast.Div: Op.DIVIDE,
    ast.Pow: Op.POWER,
}
_COMPARISONS = {ast.Lt: Op.LESS, ast.LtE: Op.AT_MOST, ast.Gt: Op.LESS, ast.GtE: Op.AT_MOST}
_FUNCTIONS = {"exp": Op.EXP, "log": Op.LOG, "sin": Op.SIN, "cos": Op.COS, "tanh": Op.TANH}
_REDUCTIONS = {"min": Op.MIN, "max": Op.MAX}
_SYNTAX = "+ - * / ** < <= > >= and min, max, abs, sqrt, exp, log, sin, cos, tanh"


class Assembler:
    """Collects instructions, and the first values of the registers that they use."""

    def __init__(self, names: Mapping[str, int], n_registers: int) -> None:
        self.names = dict(names)
        self.values = [0.0] * n_registers
        self.code: list[tuple[int, int, int, int]] = []
        self.used: set[str] = set()
        self._known: dict[float | tuple[Op, int, int], int] = {}

    def reserve(self, n_registers: int) -> int:
        self.values += [0.0] * n_registers
        return len(self.values) - n_registers

    def constant(self, value: float) -> int:
        if value not in self._known:
            self._known[value] = self.reserve(1)
            self.values[-1] = float(value)
        return self._known[value]

    def apply(self, op: Op, a: int, b: int = 0) -> int:
        if (op, a, b) not in self._known:
            self._known[op, a, b] = self.reserve(1)
            self.code.append((op, self._known[op, a, b], a, b))
        return self._known[op, a, b]

    def formula(self, formula: Formula) -> int:
        """Return the register that will hold the formula's value. Nothing is executed."""
        if not isinstance(formula, str):
            return self.constant(formula)
        source = re.sub("`([^`]*)`", lambda match: repr(match[1]), " ".join(formula.splitlines()))
        try:
            return self._node(ast.parse(source.strip(), mode="eval").body)
        except SyntaxError as error:
            raise ValueError(
                f"Cannot read the formula {formula!r}. Formulas may use {_SYNTAX}. "
                "A name that is not a Python identifier goes in `backticks`."
            ) from error

    def _node(self, node: ast.expr) -> int:
        match node:
            case ast.Name(id=name) | ast.Constant(value=str(name)):
                check_known([name], self.names, "state or parameter")
                self.used.add(name)
                return self.names[name]
            case ast.Constant(value=int(value) | float(value)):
                return self.constant(value)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return self.apply(Op.SUBTRACT, self.constant(0), self._node(operand))
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self._node(operand)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return self.apply(_OPERATORS[type(op)], self._node(left), self._node(right))
            case ast.Compare(left=left, ops=[op], comparators=[right]) if type(op) in _COMPARISONS:
                sides = [left, right] if isinstance(op, ast.Lt | ast.LtE) else [right, left]
                return self.apply(_COMPARISONS[type(op)], *map(self._node, sides))
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                return self._call(name, [self._node(argument) for argument in arguments])
        raise SyntaxError(ast.unparse(node))

    def _call(self, name: str, arguments: list[int]) -> int:
        match name, arguments:
            case _, [_, _, *_] if name in _REDUCTIONS:
                return reduce(lambda a, b: self.apply(_REDUCTIONS[name], a, b), arguments)
            case _, [a] if name in _FUNCTIONS:
                return self.apply(_FUNCTIONS[name], a)
            case "sqrt", [a]:
                return self.apply(Op.POWER, a, self.constant(0.5))
            case "abs", [a]:
                return self.apply(Op.MAX, a, self.apply(Op.SUBTRACT, self.constant(0), a))
        raise SyntaxError(name)
