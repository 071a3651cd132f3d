"""Translate formulas such as ``"k * glucose * oxygen"`` into the machine's instructions."""

import ast
import math
from collections.abc import Callable, Mapping
from enum import IntEnum
from functools import reduce
from itertools import pairwise

from .._model.formulas import SYNTAX, parse
from .._model.protocols import Requirement
from .._utils.typing import Formula
from .._utils.validation import check_known
from . import instructions as at
from .instructions import Op

_OPERATORS = {
    ast.Add: Op.ADD,
    ast.Sub: Op.SUBTRACT,
    ast.Mult: Op.MULTIPLY,
    ast.Div: Op.DIVIDE,
    ast.Pow: Op.POWER,
}
_COMPARISONS = {ast.Lt: Op.LESS, ast.LtE: Op.AT_MOST, ast.Gt: Op.LESS, ast.GtE: Op.AT_MOST}
_HELD = {Op.LESS: Op.HELD_LESS, Op.AT_MOST: Op.HELD_AT_MOST}
_FUNCTIONS = {op.name.lower(): op for op in (Op.EXP, Op.LOG, Op.SIN, Op.COS, Op.TANH, Op.FLOOR)}
_REDUCTIONS = {"min": Op.MIN, "max": Op.MAX}

Line = tuple[int, int, int, int]


class Varies(IntEnum):
    NEVER = 0  # within a run
    WITH_TIME = 1
    WITH_STATES = 2


class Purpose(IntEnum):
    """What a formula is for, which decides what becomes of its comparisons of states."""

    RATE = 0  # they are switches, which may slide
    TRIGGER = 1  # they are switches, which are on or off
    CHANGE = 2  # they are plain


class Assembler:
    """Collects instructions, and the first values of the registers that they use.

    `setup` holds the instructions that never vary, and `code` the others. Each comes with the
    formula that it is from. `growth` gives the register of a species' growth rate.
    """

    def __init__(
        self,
        names: Mapping[str, int],
        varies: list[Varies],
        growth: Callable[[str], int],
    ) -> None:
        self.names, self.varies, self._growth = names, varies, growth
        self.values = [0.0] * len(varies)
        self.setup: list[tuple[Line, str]] = []
        self.code: list[tuple[Line, str]] = []
        self.switches: dict[int, bool] = {}  # whether each may slide
        self.purpose = Purpose.RATE
        self._booleans: set[int] = set()
        self._known: dict[object, int] = {}
        self._formula = self._source = ""

    def reserve(self, n_registers: int, varies: Varies = Varies.NEVER) -> int:
        self.values += [0.0] * n_registers
        self.varies += [varies] * n_registers
        return len(self.values) - n_registers

    def emit(self, line: Line, formula: str = "") -> None:
        self.code.append((line, formula))

    def formula(self, formula: Formula) -> int:
        """Return the register that will hold the formula's value. Nothing is executed."""
        if not isinstance(formula, str):
            return self._constant(formula)
        if (formula, self.purpose) not in self._known:
            outer = self._formula, self._source
            tree, self._source = parse(formula)
            self._formula = formula
            try:
                self._known[formula, self.purpose] = self._node(tree)
            except SyntaxError as error:
                raise ValueError(f"Cannot read the formula {formula!r}. {SYNTAX}") from error
            self._formula, self._source = outer
        return self._known[formula, self.purpose]

    def require(self, requirement: Requirement) -> None:
        margin, value = self.formula(requirement.margin), self.formula(requirement.value)
        line = Op.REQUIRE, self._constant(0), margin, value  # nothing is written to the target
        (self.code if self.varies[margin] else self.setup).append((line, requirement.rule))

    def _constant(self, value: float) -> int:
        if value not in self._known:
            self._known[value] = self.reserve(1)
            self.values[-1] = float(value)
        return self._known[value]

    def _apply(self, op: Op, a: int, b: int | None = None) -> int:
        b = a if b is None else b
        varies = max(self.varies[a], self.varies[b])
        is_held = op in _HELD and varies == Varies.WITH_STATES and self.purpose != Purpose.CHANGE
        if op == Op.FLOOR and varies == Varies.WITH_STATES and self.purpose != Purpose.CHANGE:
            raise ValueError(
                f"floor and % take only time and parameters, not states as in {self._formula!r}."
            )
        key = op, a, b, is_held and self.purpose + 1
        if key not in self._known:
            target = self._known[key] = self.reserve(at.SWITCH_SIZE if is_held else 1, varies)
            line = _HELD[op] if is_held else op, target, a, b
            (self.code if varies else self.setup).append((line, self._formula))
            if is_held:
                self.values[target + at.MODE] = at.FREE
                self.switches[target] = self.purpose == Purpose.RATE
            if op in _HELD or (op in (Op.MULTIPLY, Op.MAX) and {a, b} <= self._booleans):
                self._booleans.add(target)
        return self._known[key]

    def _negative(self, register: int) -> int:
        return self._apply(Op.SUBTRACT, self._constant(0), register)

    def _truth(self, node: ast.expr) -> int:
        register = self._node(node)
        if register in self._booleans:
            return register
        return self._apply(Op.LESS, self._constant(0), self._call("abs", [register]))

    def _name(self, node: ast.expr) -> str:
        """As it was typed: Python's parser would turn the micro sign into a Greek letter."""
        match node:
            case ast.Constant(value=str(name)):
                return name
            case ast.Name():
                return self._source.encode()[node.col_offset : node.end_col_offset].decode()
        raise SyntaxError(ast.unparse(node))

    def _node(self, node: ast.expr) -> int:
        match node:
            case ast.Name() | ast.Constant(value=str()):
                if (name := self._name(node)) == "pi" and name not in self.names:
                    return self._constant(math.pi)
                check_known([name], self.names, "state or parameter")
                return self.names[name]
            case ast.Constant(value=int(value) | float(value)):
                return self._constant(value)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return self._negative(self._node(operand))
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self._node(operand)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                opposite = self._apply(Op.SUBTRACT, self._constant(1), self._truth(operand))
                self._booleans.add(opposite)
                return opposite
            case ast.BinOp(left=left, op=ast.Mod(), right=right):
                a, b = self._node(left), self._node(right)
                periods = self._apply(Op.FLOOR, self._apply(Op.DIVIDE, a, b))
                return self._apply(Op.SUBTRACT, a, self._apply(Op.MULTIPLY, periods, b))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return self._apply(_OPERATORS[type(op)], self._node(left), self._node(right))
            case ast.BoolOp(op=op, values=values):
                joint = Op.MULTIPLY if isinstance(op, ast.And) else Op.MAX
                return self._joined(joint, [self._truth(value) for value in values])
            case ast.Compare(ops=ops) if all(type(op) in _COMPARISONS for op in ops):
                sides = pairwise([self._node(side) for side in [node.left, *node.comparators]])
                tests = [
                    self._apply(
                        _COMPARISONS[type(op)],
                        *pair[:: 1 if isinstance(op, ast.Lt | ast.LtE) else -1],
                    )
                    for op, pair in zip(ops, sides, strict=True)
                ]
                return self._joined(Op.MULTIPLY, tests)
            case ast.Call(func=ast.Name(id="growth"), args=[species], keywords=[]):
                return self._growth(self._name(species))
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                return self._call(name, [self._node(argument) for argument in arguments])
        raise SyntaxError(ast.unparse(node))

    def _joined(self, op: Op, registers: list[int]) -> int:
        return reduce(lambda a, b: self._apply(op, a, b), registers)

    def _call(self, name: str, arguments: list[int]) -> int:
        match name, arguments:
            case _, [_, _, *_] if name in _REDUCTIONS:
                return self._joined(_REDUCTIONS[name], arguments)
            case _, [a] if name in _FUNCTIONS:
                return self._apply(_FUNCTIONS[name], a)
            case "sqrt", [a]:
                return self._apply(Op.POWER, a, self._constant(0.5))
            case "abs", [a]:
                return self._apply(Op.MAX, a, self._negative(a))
        raise SyntaxError(name)
