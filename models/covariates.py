"""Metadata as arrays. Levels, knots and scales come from the first `num_trained` rows and apply to all."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .checks import not_found

_NUMBER = r"[-+$€£]?[\d.,]*\d(?:[eE][-+]?\d+)?\s*%?"
_ISO_DATE = r"\d{4}-\d\d-\d\d(?:[ T].*)?"
_OTHER_DATE = r"\d{1,4}[-/]\w{1,3}[-/]\d{1,4}(?: .*)?"  # day or month first? Only the user knows.
_YEAR = 31_556_952  # seconds


class Design(NamedTuple):
    """A formula's columns, centred and scaled: `matrix * scale` is in the covariates' own units."""

    matrix: np.ndarray
    names: list[str]
    scale: np.ndarray
    terms: list[str]  # for each column, the term of the formula that it belongs to


def select(meta: pd.DataFrame, name: str) -> pd.Series:
    if name not in meta.columns:
        raise not_found("metadata column", name, meta.columns)
    values = meta[name]
    return values.mask(values.isin(["", " "])) if values.dtype.kind == "O" else values


def require_present(values: pd.Series, first_row: int = 0) -> None:
    missing = (values.isna() | values.isin([np.inf, -np.inf])).to_numpy()
    if missing[first_row:].any():
        rows = np.flatnonzero(missing[first_row:])
        raise ValueError(
            f"Column {values.name!r} is missing or infinite for {len(rows)} {'new ' if first_row else ''}document(s), "
            f"first in row {rows[0]}. Give every document a value in a Corpus's `meta`, or leave those out."
        )


def numbers(values: pd.Series) -> np.ndarray:
    """A column as float64, with NaN where it is missing. Dates count in years."""
    if pd.api.types.is_datetime64_any_dtype(values) or _mostly(values, _ISO_DATE):
        dates = pd.to_datetime(values, format="ISO8601", errors="coerce", utc=True).dt.as_unit("s")
        converted = 1970 + (dates - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(seconds=_YEAR).as_unit("s")
    else:
        converted = pd.to_numeric(values.astype(object), errors="coerce")
    bad = np.flatnonzero(converted.isna() & values.notna())
    if bad.size:
        raise ValueError(
            f"Column {values.name!r} must hold numbers (as 1234.5) or dates (as 2024-12-31), but row {bad[0]} has "
            f"{values.iloc[bad[0]]!r}. Correct it, or use the column as categories."
        )
    return converted.to_numpy(float)


def is_numeric(values: pd.Series) -> bool:
    """Whether a column holds numbers or dates. One that mostly does is a mistake, not a set of categories."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return False
    if pd.api.types.is_numeric_dtype(values) or pd.api.types.is_datetime64_any_dtype(values):
        return True
    if values.nunique() < 3 or not _mostly(values, f"{_NUMBER}|{_ISO_DATE}|{_OTHER_DATE}"):
        return False
    numbers(values)
    return True


def _mostly(values: pd.Series, pattern: str) -> bool:
    if pd.api.types.is_numeric_dtype(values):
        return False
    return pd.Series(values.dropna().unique()).astype(str).str.strip().str.fullmatch(pattern).mean() > 0.5


def sorted_levels(values: pd.Series) -> pd.Index:
    """The distinct values, in the column's own order if it is categorical."""
    return pd.Categorical(values.dropna()).remove_unused_categories().categories


def level_codes(values: pd.Series, levels: pd.Index) -> np.ndarray:
    """Each value's position in `levels`, and -1 where it is missing."""
    codes = levels.get_indexer(values.astype(object))
    unseen = values[(codes < 0) & values.notna()]
    if len(unseen):
        raise ValueError(
            f"Column {values.name!r} has the value {unseen.iloc[0]!r}, which no training document has. Map it to a "
            f"known one ({', '.join(map(str, levels[:10]))}), or fit again with such documents."
        )
    return codes


def memberships(values: pd.Series, sep: str | None) -> pd.Series:
    """One entry for each (document, group) pair, indexed by the document's row."""
    members = values.reset_index(drop=True).dropna()
    if sep is not None:
        members = members.astype(str).str.split(sep, regex=False).explode().str.strip()
    members = members[members != ""]
    return members[~pd.MultiIndex.from_arrays([members.index, members]).duplicated()]


def group_shares(values: pd.Series, sep: str | None, num_trained: int) -> np.ndarray:
    members = memberships(values, sep)
    require_present(values.where(np.isin(np.arange(len(values)), members.index)), _first_new(values, num_trained))
    levels = sorted_levels(members[members.index < num_trained])
    shares = np.zeros((len(values), len(levels)), np.float32)
    shares[members.index, level_codes(members, levels)] = 1
    return shares / shares.sum(1, keepdims=True)


def build_design(meta: pd.DataFrame, formula: str, num_trained: int) -> Design:
    import formulaic  # a third of a second that models without a formula need not wait for

    try:
        parsed = formulaic.Formula(formula.strip().removeprefix("~"))
        if not isinstance(parsed, formulaic.SimpleFormula):
            raise ValueError(f"The formula {formula!r} has several parts. Give only covariates, as in 'party + year'.")
        data = _prepared(meta, parsed, num_trained)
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


def _first_new(values: pd.Series, num_trained: int) -> int:
    return num_trained if num_trained < len(values) else 0


def _prepared(meta: pd.DataFrame, formula: Any, num_trained: int) -> pd.DataFrame:
    """The formula's columns, checked. Numbers used only bare are centred, so that they interact about their mean."""
    from formulaic.utils.variables import get_expression_variables

    factors = {factor for term in formula for factor in term.factors}
    bare = {factor.expr for factor in factors if factor.eval_method.value == "lookup"}
    calls = [factor.expr for factor in factors if factor.eval_method.value == "python"]
    wrapped = {str(name) for name in meta.columns if any(f"`{name}`" in call for call in calls)}
    for call in calls:
        if "`" not in call:
            wrapped |= {name.split(".")[0] for name in get_expression_variables(call)} & set(meta.columns)
    data: dict[str, Any] = {}
    for name in sorted(bare | wrapped):
        values = select(meta, name).reset_index(drop=True)
        require_present(values, _first_new(values, num_trained))
        named_category = any(call.startswith((f"C({name})", f"C({name},", f"C(`{name}`")) for call in calls)
        if not named_category and is_numeric(values[:num_trained]):
            column = numbers(values)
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
