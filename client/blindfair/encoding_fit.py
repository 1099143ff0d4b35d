"""Choosing an encoding from a training table: which columns are numbers, and their ranges."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from blindfair import cells, tables
from blindfair.encoding import MAX_CATEGORY, CategoryColumn, Column, NumberColumn
from blindfair.encoding_tables import number_levels
from blindfair.errors import InputError

RARE = 0.01  # categories and blanks below this share of the rows get no term of their own
FEW = 12  # so many different numbers may be the names of categories, as in 1, 2, 3, "4+"


def fit_columns(
    source: tables.TableSource,
    names: Sequence[str] | None,
    number_bits: int,
    categorical: Sequence[str],
) -> tuple[Column, ...]:
    table = tables.read_table(source)
    if not table.height:
        raise InputError("The table has no rows. Check that it is the right one.")
    declared = resolve(table, categorical)
    fitted: list[Column | None] = []
    for name in resolve(table, names):
        values = None if name in declared else numbers_in(table, name)
        if values is None:
            fitted.append(_fit_categories(table, name))
        else:
            fitted.append(fit_number(name, values, number_bits, *_robust_range(values)))
    if not any(fitted):
        raise InputError(
            "No column can serve as a feature: each is constant or differs in nearly every row. "
            "Add columns of numbers or categories."
        )
    return tuple(column for column in fitted if column)


def check_columns(source: tables.TableSource, names: Sequence[str] | None) -> None:
    table = tables.read_table(source)
    for name in resolve(table, names):
        numbers_in(table, name)


def resolve(table: pl.DataFrame, names: Sequence[str] | None) -> list[str]:
    """The table's own spelling of each name, once; all of its columns for None."""
    if names is None:
        return table.columns
    names = [names] if isinstance(names, str) else names
    return list(dict.fromkeys(tables.column(table, name).name for name in names))


def numbers_in(table: pl.DataFrame, name: str) -> NDArray[np.float64] | None:
    """A column's numbers, with NaN for blanks, or None if it is a column of categories."""
    series = table[name]
    values, faulty = tables.parse_numbers(table, name)
    if not faulty.any():
        return None if series.dtype == pl.String and _are_codes(series) else values
    numerals = values[~np.isnan(values)]
    words = tables.texts(table, name).filter(faulty).unique()
    distinct = len(np.unique(numerals))
    sample = words.sort().head(200).to_list()
    stray = (
        all(cells.is_not_finite(word) for word in sample)
        or distinct > max(FEW, len(words))
        or (len(numerals) > faulty.sum() and faulty.sum() < max(3, 2 * RARE * table.height))
        or (len(words) > FEW and all(cells.DRESSED_NUMBER.fullmatch(word) for word in sample))
    )
    if stray:
        tables.refuse_faulty(table, name, faulty)
    return None


def _are_codes(series: pl.Series) -> bool:
    """Digits of one width, some with a leading zero, in few enough kinds: 007, 012, 130."""
    if not series.str.starts_with("0").any():
        return False
    codes = series.drop_nulls().str.strip_chars(cells.SPACES)
    if not codes.str.contains("^[0-9]{2,}$").all():
        return False
    return codes.str.len_bytes().n_unique() == 1 and codes.n_unique() <= 1 / RARE


def _robust_range(values: NDArray[np.float64]) -> tuple[float, float]:
    """The extremes of the values that lie within two spans of the bulk.

    The bulk leaves out 1% at each end, not counting the median's own value: in a column that is
    mostly 0, the rest is what matters.
    """
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return 0, 0
    median = float(ordered[len(ordered) // 2])
    rest = ordered[ordered != median]
    cut = 1 + len(rest) // 100
    if len(rest) > 2 * cut:
        low, high = min(float(rest[cut]), median), max(float(rest[-1 - cut]), median)
        reach = 2 * (high - low)
        ordered = ordered[(ordered >= low - reach) & (ordered <= high + reach)]
    return float(ordered[0]), float(ordered[-1])


def fit_number(
    name: str, values: NDArray[np.float64], number_bits: int, low: float, high: float
) -> NumberColumn | None:
    known = values[~np.isnan(values)]
    blank_term = len(known) > 0 and len(values) - len(known) >= RARE * len(values)
    if low == high:
        if not blank_term:
            return None
        high = low + max(1, abs(low))
    steps = 2**number_bits - 1
    if high - low < steps and (known == np.floor(known)).all():
        steps = int(high - low)
    # Adding zero turns -0.0 into 0.0, which would otherwise be signed as other bytes.
    column = NumberColumn(name=name, low=low + 0.0, high=high + 0.0, steps=steps)
    median = np.sort(number_levels(column, known))[len(known) // 2]
    return column.model_copy(update={"blank": int(median), "blank_term": blank_term})


def spellings(table: pl.DataFrame, name: str) -> Counter[str]:
    """How many rows each category has, under its commonest spelling."""
    spelled: dict[str, str] = {}
    counts: Counter[str] = Counter()
    series = table[name] if table[name].dtype == pl.String else tables.texts(table, name)
    for text, count in tables.counted(series.fill_null("")):
        counts[spelled.setdefault(cells.key(text), cells.spelling(text))] += count
    return counts


def _fit_categories(table: pl.DataFrame, name: str) -> CategoryColumn | None:
    counts = spellings(table, name)
    least = max(2, RARE * table.height)  # one person is never a category
    common = sorted(
        (text for text, count in counts.items() if count >= least and len(text) <= MAX_CATEGORY),
        key=cells.key,
    )
    if not common or len(counts) == 1:
        return None
    reference = max(common, key=counts.__getitem__)
    return CategoryColumn(
        name=name,
        reference=reference,
        categories=tuple(text for text in common if text != reference),
        other=len(common) < len(counts),
    )
