import datetime
import decimal
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from topiczoo.saving import container

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(st.characters())
SCALARS |= st.dates() | st.binary() | st.just("$")


def round_trip(value):
    container.write(file := BytesIO(), {"value": value}, {})
    return container.read(file)["value"]


@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(SCALARS, inner)))
def test_nested_values_come_back_equal(value):
    assert repr(round_trip(value)) == repr(value)


@given(arrays.arrays(st.sampled_from("?bhiqfd"), arrays.array_shapes(min_dims=0, min_side=0, max_side=6)))
def test_arrays_come_back_with_their_type(array):
    for each in (array, array.T):
        np.testing.assert_array_equal(round_trip(each), each, strict=True)


COLUMNS = {
    "text": ["007", "null", None],
    "mixed": [1, "one", None],
    "lists": [["a", "b"], [], None],
    "nullable": pd.array([1, None, 3], "Int16"),
    "ordered": pd.Categorical(["low", "high", None], ["low", "unused", "high"], ordered=True),
    "bins": pd.cut([1, 5, 9], 2),
    "days": pd.to_datetime(["1790-01-08", None, "2024-12-31"]),
    "zoned": pd.to_datetime(["2024-01-01", None, "2024-07-01"]).tz_localize("Europe/Vienna"),
    "waits": pd.to_timedelta([1, None, 3], "D"),
    "months": pd.period_range("2024-01", periods=3, freq="M"),
    "dates": [datetime.date(2024, 1, 2), None, decimal.Decimal("1.10")],
    0: [True, False, True],
}


@pytest.mark.parametrize("index", [range(3), ["007", "7", "=1"], [5, 5, 2], [("a", 1), ("a", 2), ("b", 1)]])
def test_metadata_keeps_its_types_and_its_ids(index):
    frame = pd.DataFrame(COLUMNS).set_axis(pd.Index(index))
    pd.testing.assert_frame_equal(round_trip(frame), frame)
