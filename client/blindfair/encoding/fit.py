"""Choosing an encoding from a training table: which columns are numbers, and their ranges."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from blindfair import cells, tables
from blindfair.cells import feature_name as feature_name
from blindfair.encoding import kinds, placeholders, profiling
from blindfair.encoding.columns import MAX_CATEGORY, CategoryColumn, Column, NumberColumn
from blindfair.encoding.declared import Declared
from blindfair.encoding.matrix import number_levels, parse_with_codes
from blindfair.errors import InputError

RARE = 0.01  # categories and blanks below this proportion of the rows get no term of their own
FEW = 12  # so many different numbers may be the names of categories, as in 1, 2, 3, "4+"
FAR = 32  # spans


Codes = tuple[float | str, ...]
Extremes = tuple[float, ...]  # suspected codes
NumberFitter = Callable[[str, NDArray[np.float64], Codes, Extremes], Column | None]


def fit_columns(
    source: tables.TableSource, names: Sequence[str] | None, declared: Declared, number_bits: int
) -> tuple[Column, ...]:
    return fit_each(source, names, declared, partial(_fit_range, number_bits=number_bits))


def _fit_range(
    name: str, values: NDArray[np.float64], missing: Codes, extremes: Extremes, number_bits: int
) -> NumberColumn | None:
    values = values[~np.isin(values, extremes)]
    column = fit_number(name, values, number_bits, *robust_range(values, number_bits))
    if column is None:
        return None
    # However rare, a code has a meaning of its own, and often a strong one.
    blank_term = column.blank_term or bool(missing)
    return column.model_copy(
        update={"missing": missing, "blank_term": blank_term, "extremes": extremes}
    )


def fit_each(
    source: tables.TableSource,
    names: Sequence[str] | None,
    declared: Declared,
    fit_numbers: NumberFitter,
) -> tuple[Column, ...]:
    table = tables.as_frame(source)
    tables.require_rows(table)
    resolve(table, declared.names)
    fitted = [_fit_one(table, name, declared, fit_numbers) for name in resolve(table, names)]
    if not any(fitted):
        raise InputError(
            "No column can serve as a feature: each is constant, a date or an identifier. "
            "Add columns of numbers or categories."
        )
    return profiling.profiled([column for column in fitted if column], table)


def _fit_one(
    table: pl.DataFrame, name: str, declared: Declared, fit_numbers: NumberFitter
) -> Column | None:
    if declared.is_category(name):
        return _fit_categories(table, name)
    missing = declared.codes(name)
    values = numbers_in(table, name, missing)
    if kinds.unusable(table, name):
        return None
    if values is None:
        return _fit_categories(table, name)
    extremes = () if declared.has_only_amounts(name) else _extremes(values)
    return fit_numbers(name, values, missing, extremes)


def _extremes(values: NDArray[np.float64]) -> Extremes:
    """The suspected codes, and any other repeated value that a range would have to clip."""
    if found := placeholders.find(values):
        return found
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if not len(distinct) or _fits_exactly(distinct, float(distinct[-1]) - float(distinct[0]), 8):
        return ()
    far = ~np.isin(distinct, _without_placeholders(distinct))
    repeated = distinct[far & (counts >= placeholders.MIN_REPEATS)] + 0.0
    return tuple(repeated[: placeholders.MOST_AT_AN_END].tolist())


def preview_columns(table: pl.DataFrame, declared: Declared) -> dict[str, Column | None]:
    """What fitting would make of each column, or None where it would leave one out."""
    sample = table[profiling.sample_places(*table.shape)]
    fit_range = partial(_fit_range, number_bits=8)
    return {name: _fit_one(sample, name, declared, fit_range) for name in table.columns}


def check_columns(
    source: tables.TableSource, names: Sequence[str] | None, declared: Declared
) -> None:
    table = tables.as_frame(source)
    resolve(table, declared.names)
    for name in resolve(table, names):
        if not declared.is_category(name):
            numbers_in(table, name, declared.codes(name))


def resolve(table: pl.DataFrame, names: Sequence[str] | None) -> list[str]:
    """The table's own spelling of each name, once; all of its columns for None."""
    if names is None:
        return table.columns
    names = [names] if isinstance(names, str) else names
    return list(dict.fromkeys(tables.column(table, name).name for name in names))


def numbers_in(table: pl.DataFrame, name: str, missing: Codes = ()) -> NDArray[np.float64] | None:
    """A column's numbers, with NaN for blanks, or None if it is a column of categories."""
    series = table[name]
    values, _, faulty = parse_with_codes(table, name, missing)
    if tables.is_categorical(series):
        return None
    if not faulty.any():
        if series.dtype.is_numeric():
            return values
        texts = tables.texts(table, name)
        return None if tables.holds_truths(texts) or _are_codes(texts) else values
    if _is_stray(tables.texts(table, name).filter(faulty), values[~np.isnan(values)]):
        hint = " Or declare the text with --missing, or the column with --categorical."
        tables.refuse_faulty(table, name, faulty, hint)
    return None


def _is_stray(text: pl.Series, numerals: NDArray[np.float64]) -> bool:
    """Whether the cells that are not numbers look like faults in a column of numbers."""
    words = text.unique()
    sample = words.sort().head(200).to_list()
    distinct = len(np.unique(numerals))
    rare = len(text) < max(3, 2 * RARE * (len(text) + len(numerals)))
    if all(map(cells.is_not_finite, sample)) or distinct > max(FEW, len(words)):
        return True
    if all(map(cells.is_dressed_number, sample)) or _one_unit(words):
        # A few such values may be labels (36 months, 60 months), but not (1.8), 1.8- or 1,8.
        return len(words) > min(FEW, len(text) / 2) or words.str.contains("[-−,(]").any() or rare
    placeholders = distinct > 2 and not words.str.contains("[0-9]").any()  # NA, but not 4+
    return len(numerals) > len(text) and (rare or placeholders)


def _one_unit(words: pl.Series) -> bool:
    """Numbers that are all followed by the same letters, as in 25kg."""
    units = words.str.extract(r"^-?[0-9][0-9.,]*\s?([\p{L}°/²³]{1,12})$")
    return not units.has_nulls() and units.n_unique() == 1


def _are_codes(series: pl.Series) -> bool:
    """Digits of one width, some with a leading zero, in few enough kinds: 007, 012, 130."""
    if not series.str.contains(r"^\s*0[0-9]").any():
        return False
    codes = series.drop_nulls().str.strip_chars(cells.SPACES)
    if not codes.str.contains("^[0-9]{2,}$").all():
        return False
    return codes.str.len_bytes().n_unique() == 1 and codes.n_unique() <= 1 / RARE


def robust_range(values: NDArray[np.float64], number_bits: int) -> tuple[float, float]:
    """The least and greatest value, leaving out those that would cost the rest its resolution."""
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return 0, 0
    if not _fits_exactly(ordered, float(ordered[-1]) - float(ordered[0]), number_bits):
        ordered = _near_the_bulk(_without_placeholders(ordered))
    return float(ordered[0]), float(ordered[-1])


def _fits_exactly(known: NDArray[np.float64], span: float, number_bits: int) -> bool:
    return span < 2**number_bits and bool((known == np.floor(known)).all())


def _without_placeholders(ordered: NDArray[np.float64]) -> NDArray[np.float64]:
    """Drop an extreme that is far from all other values, such as 9999999, however common."""
    distinct = np.unique(ordered)
    if len(distinct) > 2:
        least, second, last_but_one, greatest = distinct[[0, 1, -2, -1]].tolist()
        if greatest - last_but_one > FAR * (last_but_one - least):
            return _without_placeholders(ordered[ordered < greatest])
        if second - least > FAR * (greatest - second):
            return _without_placeholders(ordered[ordered > least])
    return ordered


def _near_the_bulk(ordered: NDArray[np.float64]) -> NDArray[np.float64]:
    """Keep what lies within two spans of the bulk.

    The bulk leaves out 1% at each end, not counting the median's own value: in a column that is
    mostly 0, the rest is what matters.
    """
    median = float(ordered[len(ordered) // 2])
    rest = ordered[ordered != median]
    cut = 1 + len(rest) // 100
    if len(rest) <= 2 * cut:
        return ordered
    low, high = min(float(rest[cut]), median), max(float(rest[-1 - cut]), median)
    reach = 2 * (high - low)
    return ordered[(ordered >= low - reach) & (ordered <= high + reach)]


def fit_number(
    name: str, values: NDArray[np.float64], number_bits: int, low: float, high: float
) -> NumberColumn | None:
    known = values[~np.isnan(values)]
    blank_term = len(known) > 0 and len(values) - len(known) >= RARE * len(values)
    if low == high:
        if not blank_term:
            return None
        high = low + max(1, abs(low))
    if not 1e-300 < high - low < 1e300:
        raise InputError(f"Column {name!r} spans too wide or too narrow a range. Rescale it.")
    steps = int(high - low) if _fits_exactly(known, high - low, number_bits) else 2**number_bits - 1
    # Adding zero turns -0.0 into 0.0, which would otherwise be signed as other bytes.
    column = NumberColumn(name=feature_name(name), low=low + 0.0, high=high + 0.0, steps=steps)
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
        name=feature_name(name),
        reference=reference,
        categories=tuple(text for text in common if text != reference),
        other=len(common) < len(counts),
    )
