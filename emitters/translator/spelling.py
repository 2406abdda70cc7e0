"""How types, constants and operations are spelled in C, for one value or for a vector of lanes."""

import math
from collections.abc import Sequence

from directrix.emitters.translator.dialects import Dialect
from directrix.emitters.translator.ir import Input, Number, Type

COMPUTED = dict.fromkeys(Type, "long") | {Type.FLOAT: "float", Type.DOUBLE: "double"}
_STORED = COMPUTED | {Type.BOOL: "int", Type.SHORT: "short", Type.INT: "int"}

_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "and": "&", "or": "|", "xor": "^"}
_SHIFTS = {"shift_left": "<<", "shift_right": ">>"}
_COMPARISONS = {"lt": "<", "le": "<=", "eq": "==", "ne": "!="}
_INSTRUCTIONS = {"sqrt": "SQRT", "abs": "ABS", "copysign": "COPYSIGN"}  # defined in the preludes

# The most lanes that one call may take. With more, PoCL 3.0's library lets a zero or a large number in one lane spoil
# the others, or never returns.
_MOST_LANES = {("fmod", Type.DOUBLE): 1, ("fmod", Type.FLOAT): 1}
_MOST_LANES |= {(op, Type.FLOAT): 1 for op in ("sin", "cos", "tan")}

REPEATS_OPERANDS = frozenset(("max", "min", "quotient", "mod", "abs", "ipow", *(op for op, _ in _MOST_LANES)))


def c_name(name: str) -> str:
    """Users' names end in `_` or in a number, so they meet neither ours nor a word of C. They hold no capital."""
    return f"{name.replace('%', '_C_')}_"


def input_name(what: Input) -> str:
    kind, name, dimension = what
    return c_name(name) if kind == "scalar" else f"{c_name(name)}{kind}{dimension + 1}_of"


def literal(number: Number, type_: Type) -> str:
    if type_ is Type.BOOL:
        return "true" if number else "false"
    if type_.is_integer:
        text = "LONG_MIN" if number == -(2**63) else f"{number}L"
    elif math.isfinite(number):
        text = repr(number) + "f" * (type_ is Type.FLOAT)
    else:
        word = "NAN" if math.isnan(number) else "INFINITY" if number > 0 else "-INFINITY"
        return f"(({COMPUTED[type_]}){word})"
    return f"({text})" if text[0] == "-" else text


class Spelling:
    """Operands arrive as text that is safe beside any operator, and results leave so."""

    def __init__(self, dialect: Dialect, lanes: int) -> None:
        self.dialect, self.lanes = dialect, lanes

    def stored(self, type_: Type) -> str:
        """The type of an array's element."""
        return self.dialect.byte if type_ is Type.BYTE else _STORED[type_]

    def type(self, type_: Type, wide: bool) -> str:
        if wide:
            return f"{COMPUTED[type_]}{self.lanes}"
        return "bool" if type_ is Type.BOOL else COMPUTED[type_]

    def spread(self, text: str, type_: Type) -> str:
        """One value in all lanes."""
        return f"({self.type(type_, True)})({f'-(long){text}' if type_ is Type.BOOL else text})"

    def vector(self, base: str, parts: Sequence[str]) -> str:
        return f"({base}{self.lanes})({', '.join(parts)})"

    def parts(self, name: str, width: int = 1) -> list[str]:
        return [f"{name}.s{'0123456789abcdef'[lane : lane + width]}" for lane in range(0, self.lanes, width)]

    def converted(self, text: str, source: str, target: str, wide: bool) -> str:
        if source == target:
            return text
        return f"CONVERT({text}, {target}{self.lanes})" if wide else f"({target}){text}"

    def choice(self, condition: str, then: str, otherwise: str, type_: Type, by_lane: bool) -> str:
        if by_lane and type_ is Type.FLOAT:
            condition = self.converted(condition, "long", "int", True)
        return f"({condition} ? {then} : {otherwise})"

    def operation(self, op: str, args: Sequence[str], type_: Type, wide: bool) -> str:
        """`type_` is that of the operands."""
        a, b = args[0], args[-1]
        if op in _INFIX:
            return f"({a} {_INFIX[op]} {b})"
        if op in _COMPARISONS:
            mask = "int" if wide and type_ is Type.FLOAT else "long"
            return self.converted(f"({a} {_COMPARISONS[op]} {b})", mask, "long", wide)
        if op in ("max", "min"):
            return f"({a} {'>' if op == 'max' else '<'} {b} ? {a} : {b})"
        if op in ("neg", "not"):
            return f"({'-' if op == 'neg' else '~' if wide else '!'}{a})"
        if type_.is_integer:
            return self._integer(op, a, b, wide)
        if op in _INSTRUCTIONS and type_ is Type.DOUBLE:
            return f"{_INSTRUCTIONS[op]}_double{'s' * wide}({', '.join(args)})"
        if op == "pow" and wide and type_ is Type.DOUBLE:
            return f"POW_doubles({a}, {b})"
        if wide and (most := _MOST_LANES.get((op, type_), self.lanes)) < self.lanes:
            pieces = zip(*(self.parts(f"({arg})", most) for arg in args), strict=True)
            return self.vector(COMPUTED[type_], [f"{op}({', '.join(piece)})" for piece in pieces])
        return f"{'fabs' if op == 'abs' else op}({', '.join(args)})"

    def _integer(self, op: str, a: str, b: str, wide: bool) -> str:
        long = self.type(Type.LONG, wide)
        if op in ("quotient", "mod"):  # idle lanes and arms that were not taken may divide by zero
            return f"({a} {'/' if op == 'quotient' else '%'} ({b} == 0 ? ({long})1 : {b}))"
        if op == "abs":
            return f"({a} < 0 ? -{a} : {a})"
        if op in _SHIFTS:
            return f"as_{long}(as_u{long}({a}) {_SHIFTS[op]} as_u{long}({b} & 63L))"
        assert op == "ipow", op
        if not wide:
            return f"integer_power({a}, {b})"
        pairs = zip(self.parts(f"({a})"), self.parts(f"({b})"), strict=True)
        return self.vector("long", [f"integer_power({base}, {exponent})" for base, exponent in pairs])
