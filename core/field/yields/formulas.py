"""Arithmetic as a user types it into a table, such as 0.05 * dbh^2.4. No code is ever run."""

import ast
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...errors import listing
from ...geo.arrays import Array

_LONGEST = 500
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
# Not log, which papers use for both
_FUNCTIONS: dict[str, Any] = {"exp": np.exp, "ln": np.log, "log10": np.log10, "sqrt": np.sqrt}
_SIGNS = str.maketrans({"^": "**", "×": "*", "·": "*", "−": "-", "–": "-", "²": "**2", "³": "**3"})


def evaluate(text: str, variables: Mapping[str, Array]) -> Array:
    """Raises ValueError with the cause.

    >>> evaluate("= 2 * DBH^2 / sqrt(4)", {"dbh": np.array([3.0])}).tolist()
    [9.0]
    """
    try:
        tree = ast.parse(
            text.translate(_SIGNS).strip("= '").casefold()[: _LONGEST + 1], mode="eval"
        )
        if len(text) > _LONGEST:
            raise ValueError(f"it is longer than {_LONGEST} characters")
        with np.errstate(all="ignore"):
            return np.asarray(_value(tree.body, {"pi": np.array(np.pi), **variables}), float)
    except (SyntaxError, RecursionError, OverflowError, MemoryError) as error:
        raise ValueError(
            "it is no formula. Write it like 0.05 * dbh^2.4, with decimal points"
        ) from error


def _value(node: ast.expr, variables: Mapping[str, Array]) -> Any:
    match node:
        case ast.Constant(int() | float() as number):
            return float(number)
        case ast.Name(name) if name in variables:
            return variables[name]
        case ast.Name(name):
            raise ValueError(f"'{name}' has no value. It can use {listing(variables, 30)}")
        case ast.UnaryOp(operator, operand) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)](_value(operand, variables))
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)](_value(left, variables), _value(right, variables))
        case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
            return _FUNCTIONS[name](_value(argument, variables))
    raise ValueError(
        f"it can have numbers with decimal points, + - * / ^, brackets, and {listing(_FUNCTIONS)}"
    )
