"""A pandas column of categories names them as its CSV and its rows do."""

import pandas as pd
import pytest

from blindfair import cells
from blindfair.tables import read_table


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float64"])
def test_a_float_has_one_spelling(dtype):
    plain = pd.DataFrame({"id": list("abc"), "code": pd.Series([0.1, 3.1, None], dtype=dtype)})
    frame = plain.astype({"code": "category"})
    assert plain.to_csv(index=False).split() == ["id,code", "a,0.1", "b,3.1", "c,"]
    assert read_table(frame)["code"].to_list() == ["0.1", "3.1", None]
    assert [cells.feature_texts(frame.iloc[row])["code"] for row in range(3)] == ["0.1", "3.1", ""]
