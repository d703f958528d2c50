"""What a formula may call when it comes from a saved file. Formulas are evaluated as Python."""

import ast
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_FUNCTIONS = "C I abs bs cc center cr cs exp exp2 log log10 log2 poly round scale standardize Diff Helmert Poly Sum "
_FUNCTIONS += "Treatment"
_NUMPY = "abs arcsinh ceil clip cos exp expm1 floor log log10 log1p log2 maximum minimum power round sign sin sqrt "
_NUMPY += "square tanh where"
_CALLS = {
    *_FUNCTIONS.split(),
    *(f"np.{name}" for name in _NUMPY.split()),
    *(f"contr.{name}" for name in ("diff", "helmert", "poly", "SAS", "sum", "treatment")),
}
_NAMES = _CALLS | {"np.e", "np.pi", "bool", "float", "int", "str"}
_METHODS = {"abs", "astype", "between", "clip", "isin", "max", "mean", "median", "min", "round", "std"}
_ARITHMETIC = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.List, ast.Tuple, ast.operator, ast.unaryop, ast.cmpop, ast.Load)

_vouched: ContextVar[Collection[str] | None] = ContextVar("vouched", default=None)


@contextmanager
def restricted(but: Collection[str]) -> Iterator[None]:
    """Hold every formula to the rules, `but` those that the user has vouched for."""
    token = _vouched.set(but)
    try:
        yield
    finally:
        _vouched.reset(token)


def require_allowed(formula: str, expression: ast.expr, columns: Collection[str]) -> None:
    """`columns` are the names in the expression that stand for metadata."""
    if (vouched := _vouched.get()) is None or formula in vouched:
        return
    if part := next(_forbidden(expression, columns), None):
        raise ValueError(
            f"The formula {formula!r} uses `{ast.unparse(part)}`, which a saved fit may not run. If you trust it, "
            "say so with tz.load(path, formulas=[that formula])."
        )


def _forbidden(node: ast.AST, columns: Collection[str]) -> Iterator[ast.AST]:
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Name(name) if name in columns and not name.startswith("__"):
            return
        case ast.Name() | ast.Attribute() if ast.unparse(node) in _NAMES:
            return
        case ast.Constant():
            # Formulaic pastes a call's text between double quotes, and evaluates that too.
            if not {'"', "\\"} & set(ast.unparse(node)):
                return
            yield node
        case ast.Call(function) if ast.unparse(function) in _CALLS:
            children = children[1:]
        case ast.Call(ast.Attribute(owner, method)) if method in _METHODS:
            children[0] = owner
        case ast.keyword(str(name)) if not name.startswith("_"):
            pass
        case _ if not isinstance(node, _ARITHMETIC):
            yield node
    for child in children:
        yield from _forbidden(child, columns)
