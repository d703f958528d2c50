import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import topiczoo as tz
from topiczoo.models.formula_rules import restricted
from topiczoo.models.new_documents import appended


def with_meta(**meta):
    frame = pd.DataFrame(meta)
    return tz.Corpus.from_counts(np.ones((len(frame), 1)), meta=frame)


YEARS, PARTIES = np.arange(1990.0, 2010), list("ab") * 10


@given(st.integers(-9, 9), st.integers(-1000, 1000))
def test_a_design_ignores_the_units_of_a_number(power, shift):
    formula = "party * year"
    rescaled = with_meta(year=(YEARS + shift) * 10.0**power, party=PARTIES).design(formula)
    np.testing.assert_allclose(rescaled, with_meta(year=YEARS, party=PARTIES).design(formula), atol=1e-5)


@pytest.mark.parametrize("formula", ["party + year", "party:bs(year, df=4)", "C(year) + I(year > 2000)", "log(year)"])
def test_new_documents_get_the_training_levels_knots_and_scales(formula):
    trained = with_meta(year=YEARS, party=PARTIES)
    design = trained.design(formula)
    np.testing.assert_allclose(appended(trained, trained[[3]]).design(formula), design[[*range(20), 3]], atol=1e-6)


def test_a_spline_is_level_beyond_the_training_range():
    design = appended(with_meta(year=YEARS), with_meta(year=[2050])).design("bs(year, df=4)")
    np.testing.assert_allclose(design[-1], design[-2])


@pytest.mark.parametrize(
    ("meta", "formula", "message"),
    [
        ({"year": [1, 2, 3, np.nan]}, "year", "'year' is missing.*row 3"),
        ({"party": ["a", None]}, "party", "'party' is missing.*row 1"),
        ({"party": ["a", "b", ""]}, "party", "'party' is missing.*row 2"),
        ({"year": [1, 2]}, "yeer", "no metadata column named 'yeer'. Did you mean 'year'"),
        ({"year": [1, 2]}, "bs(yeer, df=4)", "yeer"),
        ({"year": [1, 2]}, "year +", "cannot be used"),
        ({"year": [1, 2]}, "y ~ year", "only covariates"),
        ({"year": [0, 2]}, "log(year)", r"log\(year\)' is missing or infinite"),
        ({"year": ["1990", "1991", "unknown", "1993"]}, "year", "row 2 has 'unknown'"),
        ({"day": ["01/02/2024", "03/02/2024", "04/02/2024"]}, "day", "as 2024-12-31"),
        ({"price": ["1,5", "2,25", "3,1"]}, "price", "must hold numbers"),
        ({"name": [f"n{row}" for row in range(200)]}, "name", "200 distinct values"),
    ],
)
def test_a_bad_formula_or_column_names_its_cause(meta, formula, message):
    with pytest.raises(ValueError, match=message):
        with_meta(**meta).design(formula)


def test_a_formula_that_depends_on_the_batch_is_refused():
    with pytest.raises(ValueError, match="depend on which others"):
        appended(with_meta(year=YEARS), with_meta(year=[2020])).design("I(year - year.mean())")


def test_an_unseen_category_is_refused_not_taken_for_the_first():
    with pytest.raises(ValueError, match="'z', which no training document has"):
        appended(with_meta(party=PARTIES), with_meta(party=["z"])).design("party")


@pytest.mark.parametrize("convert", [list, pd.to_datetime], ids=["text", "datetime"])
def test_dates_count_in_years(convert):
    corpus = with_meta(date=convert(["2000-01-01", "2010-07-02", "1790-01-01"]))
    np.testing.assert_allclose(corpus.column("date"), [2000, 2010.5, 1790], atol=0.01)
    assert corpus.design("date").shape == (3, 2)


def test_groups_share_each_document_among_its_members():
    groups = with_meta(authors=["b; a", "a", "c;c"]).groups("authors", sep=";")
    np.testing.assert_array_equal(groups, [[0.5, 0.5, 0], [1, 0, 0], [0, 0, 1]])


def test_a_column_is_found_in_another_letter_case():
    np.testing.assert_array_equal(
        with_meta(Year=YEARS, PARTY=PARTIES).design("party + log(year)"),
        with_meta(year=YEARS, party=PARTIES).design("party + log(year)"),
    )


@pytest.mark.parametrize(
    "formula",
    [
        "party * bs(year, df=4)",
        "C(party, contr.treatment(base='b')) + np.log1p(year)",
        "I((year > 2000) & party.isin(['a'])) + {`the year` * year}",
    ],
)
def test_a_saved_formula_may_use_the_usual_functions(formula):
    corpus = with_meta(year=YEARS, party=PARTIES, **{"the year": YEARS})
    with restricted(but=()):
        design = corpus.design(formula)
    np.testing.assert_array_equal(design, corpus.design(formula))


@pytest.mark.parametrize(
    "call",
    [
        "I(__import__('math').pi * year)",
        "I(np.load('x'))",
        "I(year.to_csv('x'))",
        "I(year.apply(print))",
        "I(year.__class__)",
        "I([year for year in year])",
        "I((lambda: year)())",
        "I(print(year))",
        "C(year, input)",
        "bs(year, _context=1)",
        "center(year, 'a\"b')",
        "I(f'{year}')",
        "Q('year')",
    ],
)
def test_a_saved_formula_may_call_nothing_else(call):
    with restricted(but=()), pytest.raises(ValueError, match="may not run"):
        with_meta(year=YEARS, print=YEARS).design(call)
