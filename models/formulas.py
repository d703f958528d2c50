"""A formula as a design matrix. Levels, knots and scales come from the first `num_trained` rows and apply to all."""

import ast
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .covariates import (
    column_named,
    first_new,
    is_numeric,
    level_codes,
    numbers,
    require_present,
    select,
    sorted_levels,
)
from .formula_rules import require_allowed


class Design(NamedTuple):
    """A formula's columns, centred and scaled: `matrix * scale` is in the covariates' own units."""

    matrix: np.ndarray
    names: list[str]
    scale: np.ndarray
    terms: list[str]  # for each column, the term of the formula that it belongs to


def build_design(meta: pd.DataFrame, formula: str, num_trained: int) -> Design:
    import formulaic  # a third of a second that models without a formula need not wait for

    try:
        parsed = formulaic.Formula(formula.strip().removeprefix("~"))
        if not isinstance(parsed, formulaic.SimpleFormula):
            raise ValueError(f"The formula {formula!r} has several parts. Give only covariates, as in 'party + year'.")
        data = _prepared(meta, formula, parsed, num_trained)
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", formulaic.errors.DataMismatchWarning)
            options = {"context": _transforms(), "output": "numpy", "na_action": "raise"}
            trained = formulaic.model_matrix(parsed, data.iloc[:num_trained], **options)
            spec, matrix = trained.model_spec, np.array(trained, float)
            if num_trained < len(data):
                own, matrix = matrix, np.array(spec.get_model_matrix(data, context=_transforms()), float)
                if not np.allclose(matrix[:num_trained], own, rtol=1e-6, atol=1e-6 * np.abs(own).max(0)):
                    raise ValueError(
                        f"In the formula {formula!r}, one document's covariates depend on which others are in its "
                        "batch, as `x - x.mean()` does. Use center(x) or scale(x), which keep the training values."
                    )
    except (formulaic.errors.FormulaicError, formulaic.errors.DataMismatchWarning, SyntaxError) as error:
        raise ValueError(f"The formula {formula!r} cannot be used: {str(error).splitlines()[0]}") from error
    names = list(spec.column_names)
    for name, column in zip(names, matrix.T, strict=True):
        require_present(pd.Series(column, name=name))
    terms = {column: str(term) for term, columns in spec.term_indices.items() for column in columns}
    return _standardised(matrix, names, [terms[column] for column in range(len(names))], num_trained)


def _prepared(meta: pd.DataFrame, formula: str, parsed: Any, num_trained: int) -> pd.DataFrame:
    """The formula's columns, checked. Numbers used only bare are centred, so that they interact about their mean."""
    factors = {factor for term in parsed for factor in term.factors}
    bare = {factor.expr for factor in factors if factor.eval_method.value == "lookup"}
    calls = [factor.expr for factor in factors if factor.eval_method.value == "python"]
    wrapped = {name for call in calls for name in _columns_in(call, meta, formula)}
    data: dict[str, Any] = {}
    for name in sorted(bare | wrapped):
        values = select(meta, name).reset_index(drop=True)
        require_present(values, first_new(values, num_trained))
        named_category = any(call.startswith((f"C({name})", f"C({name},", f"C(`{name}`")) for call in calls)
        if not named_category and is_numeric(values[:num_trained]):
            column = numbers(values, num_trained)
            data[name] = column if name in wrapped else column - column[:num_trained].mean()
            continue
        levels = sorted_levels(values[:num_trained])
        if len(levels) > max(num_trained // 2, 100) or len(levels) * len(values) > 2e8:
            raise ValueError(
                f"Column {name!r} has {len(levels)} distinct values in {num_trained} documents, too many to use as "
                "categories. Leave it out of the formula, or merge rare values."
            )
        codes = level_codes(values, levels)
        data[name] = values if pd.api.types.is_numeric_dtype(values) else pd.Categorical.from_codes(codes, levels)
    return pd.DataFrame(data, index=range(len(meta)))


def _columns_in(call: str, meta: pd.DataFrame, formula: str) -> Iterable[str]:
    from formulaic.transforms import TRANSFORMS
    from formulaic.utils.code import sanitize_variable_names

    quoted: dict[str, str] = {}
    expression = ast.parse(sanitize_variable_names(call, {}, quoted), mode="eval").body
    functions = {node.func for node in ast.walk(expression) if isinstance(node, ast.Call)}
    names = {node.id for node in ast.walk(expression) if isinstance(node, ast.Name) and node not in functions}
    columns = {name: quoted.get(name, name) for name in names if name in meta.columns or name not in TRANSFORMS}
    columns = {name: column for name, column in columns.items() if column_named(meta, column) is not None}
    require_allowed(formula, expression, columns)
    return columns.values()


def _transforms() -> dict[str, Any]:
    from formulaic.transforms import basis_spline
    from formulaic.utils.stateful_transforms import stateful_transform

    @stateful_transform
    def bs(x: Any, *args: Any, _state: Any = None, **options: Any) -> Any:
        # Next year's documents lie beyond the last knot: hold the curve level there.
        return basis_spline(x, *args, _state=_state, **{"extrapolation": "clip", **options})

    return {"bs": bs}


def _standardised(matrix: np.ndarray, names: list[str], terms: list[str], num_trained: int) -> Design:
    """Two-valued columns span 1 and others have standard deviation 1/2, so that one prior suits both."""
    trained = matrix[:num_trained]
    low, high = trained.min(0), trained.max(0)
    two_valued = ((trained == low) | (trained == high)).all(0)
    scale = np.where(high == low, 1.0, np.where(two_valued, high - low, 2 * trained.std(0)))
    is_intercept = np.array(terms) == "1"
    centre = np.where(is_intercept, 0, trained.mean(0)) if is_intercept.any() else 0
    return Design(((matrix - centre) / scale).astype(np.float32), names, scale, terms)
