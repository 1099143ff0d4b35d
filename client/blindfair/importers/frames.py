"""pandas and polars frames, as estimators take and give them. pandas need not be installed."""

import math
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeAlias, TypeGuard

import numpy as np
import polars as pl
from numpy.typing import NDArray

from blindfair import cells

if TYPE_CHECKING:
    import pandas as pd

Frame: TypeAlias = "pd.DataFrame | pl.DataFrame"
Cells: TypeAlias = NDArray[np.float64] | list[object]  # numbers, or values of any type


def is_pandas(table: object) -> "TypeGuard[pd.DataFrame]":
    return cells.is_pandas(table) and hasattr(table, "columns")


def is_frame(table: object) -> TypeGuard[Frame]:
    return is_pandas(table) or isinstance(table, pl.DataFrame)


def as_frame(given: object) -> Frame:
    """A step may put out an array, in which texts stand beside numbers."""
    if is_frame(given):
        return given
    array = given.toarray() if hasattr(given, "toarray") else np.asarray(given)
    return build({str(at): own.tolist() for at, own in enumerate(array.T)}, {})


def names(frame: Frame) -> list[str]:
    return [str(name) for name in frame.columns]


def text(value: object) -> str:
    """A value as the cell that a table would hold."""
    if isinstance(value, float | np.floating) and math.isnan(value):
        return ""
    return cells.spelling(cells.text_of(value))


def text_in_32_bits(value: object) -> str:
    """`text`, for a column of 32-bit numbers. A table holds 0.1 where Python has 0.100000001."""
    if isinstance(value, float) and abs(value) < 1e38 and float(np.float32(value)) == value:
        return text(float(str(np.float32(value))))
    return text(value)


def values(frame: Frame, place: int) -> list[object]:
    """A column's values. Every NaN is the same object, so that they can be counted."""
    series = frame.to_series(place) if isinstance(frame, pl.DataFrame) else frame.iloc[:, place]
    return [math.nan if cells.is_nan(value) else value for value in series.to_list()]


def declared_categories(frame: Frame, place: int) -> list[object] | None:
    """The categories of a column whose type lists them, in the order of their codes."""
    if isinstance(frame, pl.DataFrame):
        dtype = frame.dtypes[place]
        return dtype.categories.to_list() if isinstance(dtype, pl.Enum) else None
    dtype = frame.dtypes.iloc[place]
    return dtype.categories.tolist() if dtype.name == "category" else None


def holds_numbers(frame: Frame, place: int) -> bool:
    if isinstance(frame, pl.DataFrame):
        return frame.dtypes[place].is_numeric()
    return frame.dtypes.iloc[place].kind in "iuf"


def take(frame: Frame, rows: NDArray[np.intp]) -> Frame:
    if isinstance(frame, pl.DataFrame):
        return frame[rows]
    return frame.iloc[rows].reset_index(drop=True)


def stack(upper: Frame, lower: Frame) -> Frame:
    if isinstance(upper, pl.DataFrame):
        return upper.vstack(lower)
    import pandas as pd

    return pd.concat([upper, lower], ignore_index=True)


def select(frame: Frame, places: Mapping[str, int | None]) -> Frame:
    """The columns at `places`, each under its new name. None gives a column of zeros."""
    if isinstance(frame, pl.DataFrame):
        zeros = pl.zeros(len(frame), eager=True)
        return pl.DataFrame(
            {name: zeros if at is None else frame.to_series(at) for name, at in places.items()}
        )
    import pandas as pd

    rows = frame.reset_index(drop=True)
    chosen = {name: 0.0 if at is None else rows.iloc[:, at] for name, at in places.items()}
    return pd.DataFrame(chosen, index=rows.index)


def mix(frame: Frame, rows: Sequence[NDArray[np.intp]]) -> Frame:
    """Each column at rows of its own, in the type that it has."""
    if isinstance(frame, pl.DataFrame):
        return pl.DataFrame([series.gather(own) for series, own in zip(frame, rows, strict=True)])
    import pandas as pd

    columns = [frame.iloc[own, at].reset_index(drop=True) for at, own in enumerate(rows)]
    return pd.concat(columns, axis=1)


def replace(frame: Frame, changes: Mapping[str, Cells]) -> Frame:
    """`frame` with other values in some columns, as near to those columns' types as can be."""
    if isinstance(frame, pl.DataFrame):
        return frame.with_columns(_like_polars(frame[name], new) for name, new in changes.items())
    import pandas as pd

    columns = {
        name: _like_pandas(old, changes[str(name)]) if str(name) in changes else old
        for name, old in frame.items()
    }
    return pd.DataFrame(columns)


def _like_polars(old: pl.Series, new: Cells) -> pl.Series:
    if isinstance(new, np.ndarray):
        dtype = pl.Float32 if old.dtype == pl.Float32 else pl.Float64
        return pl.Series(old.name, new, nan_to_null=True).cast(dtype)
    return pl.Series(old.name, [None if cells.is_nan(value) else value for value in new], old.dtype)


def _like_pandas(old: "pd.Series", new: Cells) -> "pd.Series":
    import pandas as pd

    if isinstance(new, np.ndarray):
        if old.dtype.name in ("float16", "float32", "Float32", "object"):
            return pd.Series(new).astype(old.dtype)
        return pd.Series(new)
    series = pd.Series(new, dtype=object)
    if old.dtype.name == "category":
        listed = dict.fromkeys([*old.cat.categories, *series.dropna()])
        return series.astype(pd.CategoricalDtype(list(listed), old.cat.ordered))
    if old.dtype == object or any(value is None for value in new):
        return series
    if old.dtype.kind == "f" or not isinstance(old.dtype, np.dtype):
        return series.astype(old.dtype)
    return series.infer_objects()  # numpy's integers and booleans cannot hold a blank


def build(columns: Mapping[str, Cells], categories: Mapping[str, list[object]]) -> Frame:
    """A pandas frame if pandas is installed, in which `categories` are declared as types."""
    if not find_spec("pandas"):
        return pl.DataFrame([_polars_series(name, own) for name, own in columns.items()])
    import pandas as pd

    built = {}
    for name, own in columns.items():
        if isinstance(own, np.ndarray):
            built[name] = pd.Series(own)
        elif name in categories:
            listed = dict.fromkeys([*categories[name], *filter(text, dict.fromkeys(own))])
            built[name] = pd.Series(own, dtype=pd.CategoricalDtype(list(listed)))
        elif any(value is None for value in own):
            built[name] = pd.Series(own, dtype=object)  # any other type would make it a NaN
        else:
            built[name] = pd.Series(own)
    return pd.DataFrame(built)


def _polars_series(name: str, own: Cells) -> pl.Series:
    if isinstance(own, np.ndarray):
        return pl.Series(name, own, nan_to_null=True)
    return pl.Series(name, [None if cells.is_nan(value) else value for value in own], strict=False)
