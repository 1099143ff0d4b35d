"""Whether a model's columns fit the regulator's schema.

Where two parties disagree about a column, every row gets the same level, the column drops out of
the test, and an unfair model passes. The check reads only the schema and the encoding, which both
parties may see, so a refusal can name the column and shows nothing new about the table.
"""

from collections.abc import Iterator, Sequence

from blindfair import cells, numerals
from blindfair.encoding import readings
from blindfair.encoding.columns import (
    BinColumn,
    CategoryColumn,
    Column,
    GroupColumn,
    NumberColumn,
    code_of,
)
from blindfair.encoding.distance import (
    SLIGHT_DRIFT,
    Amounts,
    exceeds,
    proportions_differ,
    ranges_differ,
)
from blindfair.encoding.lookalike import outline
from blindfair.encoding.profile import Profile, resolution, step
from blindfair.encoding.schema import Schema
from blindfair.errors import InputError

_FEW = 12  # different numbers
_SOME_ROWS = 40  # the quantiles of fewer numbers span little more than their middle

# Limits for a column that has no profile of its own to compare.
_CLIPPED = 0.25  # of the numbers lie beyond the model's range
_SPARSE_LEEWAY = 10  # times the size of the numbers in that range
_SQUEEZED = 0.01  # of the model's range holds all the numbers
# The same for a range that `fit_encoding` has trimmed of outliers, as its steps show.
_SQUEEZED_TRIMMED, _TRIMMED_STEPS = 0.1, 255
_ENOUGH_ROWS, _MANY_ROWS = 100, 500
_NEVER_SEEN, _POOLED = 0.08, 0.25  # of the rows hold one category that the model does not list


def check(columns: Sequence[Column], schema: Schema) -> None:
    """Raise for the first column that does not fit."""
    readings.check_columns(columns)
    for column in columns:
        if fault := next(_faults(column, schema.find(column.name)), None):
            raise InputError(
                f"The model's column {column.name!r} does not fit the regulator's table: {fault}. "
                "See `blindfair schema`, and agree on the column's name, units and spelling. "
                "If the people differ, train or import the model with a table like the regulator's."
            )


def _faults(column: Column, table: Profile | None) -> Iterator[str]:
    if table is None:
        yield "the table lacks a column of that name, or it was kept out or holds an attribute"
        return
    if table.kind in ("date", "identifier"):
        yield f"it holds {table.kind}s, which are not features"
    if isinstance(column, NumberColumn | BinColumn):
        yield from _number_faults(column, table)
    else:
        yield from _category_faults(column, table)


def _number_faults(column: NumberColumn | BinColumn, table: Profile) -> Iterator[str]:
    own = column.profile
    # A word that the regulator declared missing is read as blank, listed by the model or not.
    declared = {code for code in map(code_of, table.missing) if isinstance(code, str)}
    known_words = declared | {code for code in column.codes if isinstance(code, str)}
    unreadable = 1 - table.blanks - table.numbers - sum(map(table.proportion_of, known_words))
    if unreadable > 2 * resolution(table.rows):
        yield f"the model reads numbers, but {unreadable:.0%} of the cells hold text"

    as_blank = {*column.missing} | (declared - {*column.codes})
    blanks = table.blanks + sum(map(table.proportion_of, as_blank))
    own_blanks = own and own.blanks + sum(map(own.proportion_of, column.missing))
    expects_blanks = column.blank_term if column.kind == "number" else True
    yield from _blank_faults(own, own_blanks or 0, expects_blanks, table, blanks)

    codes = {code for code in column.codes if isinstance(code, float)}
    # An extreme's own indicator must not hide that all other values are read alike.
    apart = codes | {*column.extremes} if column.kind == "number" else codes
    if own is None:
        yield from _unprofiled_number_faults(column, table, apart)
    else:
        yield from _range_faults(own, table, codes)
    if _flattens(column, Amounts(table, apart)):
        yield f"the model reads all of its values alike ({table.summary()})"


def _blank_faults(
    own: Profile | None, own_blanks: float, expects_blanks: bool, table: Profile, blanks: float
) -> Iterator[str]:
    if own is None:
        if table.kind == "empty" or (blanks > 0.5 and not expects_blanks):
            yield f"{blanks:.0%} of its cells are blank"
    elif proportions_differ(own_blanks, blanks, own.rows, table.rows):
        yield f"{blanks:.0%} of its cells are blank, but {own_blanks:.0%} were in the model's data"


def _range_faults(own: Profile, table: Profile, codes: set[float]) -> Iterator[str]:
    # Again without the very common values: 0 is the same in dollars and in thousands.
    spikes, rows = codes | {*own.apart, *table.apart}, (own.rows, table.rows)
    for without in [codes] if spikes == codes else [codes, spikes]:
        if ranges_differ(Amounts(own, without), Amounts(table, without)):
            yield f"it holds {table.summary()}, but the model's data held {own.summary()}"
    for one, other, where in [(table, own, "the table"), (own, table, "the model's data")]:
        rest, other_rest = _proportion_beside(one, spikes), _proportion_beside(other, spikes)
        if not other_rest and exceeds(rest, other.unlisted_limit, SLIGHT_DRIFT, *rows):
            yield f"it holds {table.summary()}, but the model's data held {own.summary()}"
        # A column of a few numbers is a list of codes, and each must be on both sides.
        few = len(other.common) <= _FEW and not other.rare
        for value in {*one.apart, *(one.by_number if few else ())} - codes:
            proportion = one.proportion_of(value)
            known = value in other.by_number if few else other.covers(value)
            drift = 0 if value in one.apart else SLIGHT_DRIFT
            if not (known or value in other.apart) and exceeds(
                proportion, other.unlisted_limit, drift, *rows
            ):
                text = cells.text_of(value)
                yield f"only {where} has the value {text}, in {proportion:.0%} of rows"


def _proportion_beside(profile: Profile, spikes: set[float]) -> float:
    """The proportion of rows that are not blank and hold none of the numbers in `spikes`."""
    others = (
        proportion
        for text, proportion in profile.common.items()
        if cells.number(text) not in spikes
    )
    return profile.rare + sum(others)


def _unprofiled_number_faults(
    column: NumberColumn | BinColumn, table: Profile, codes: set[float]
) -> Iterator[str]:
    if column.kind == "number":
        spikes = [value for value in {*table.apart} - codes if table.proportion_of(value)]
        # One such value may be a code, which the model's range leaves out on purpose.
        if sum(not column.low <= value <= column.high for value in spikes) > 1:
            yield _other_range(column, table)
    if not table.quantiles:
        return
    ranged = Amounts(table, codes | {*table.apart})
    if column.kind == "bins":
        inner = table.quantiles[1], table.quantiles[-2]
        if len(column.cuts) >= 3 and _between_two_cuts(column, *inner):
            yield f"most of its values fall into one bin ({table.summary()})"
    elif ranged.rows >= 1:
        span = column.high - column.low
        # Where most people have a few common values, training may have seen little of the rest.
        sparse = ranged.proportion < table.numbers / 2
        size = max(span, abs(column.low), abs(column.high))
        leeway = _SPARSE_LEEWAY * size if sparse else 0.5 / column.density
        below = ranged.up_to(column.low - leeway)[0]
        above = 1 - ranged.up_to(column.high + leeway)[1]
        clipped = exceeds(max(below, 0) + max(above, 0), _CLIPPED, 0, ranged.rows)
        if clipped or _squeezes(column, table.spread, ranged.rows):
            yield _other_range(column, table)


def _other_range(column: NumberColumn, table: Profile) -> str:
    low, high = cells.text_of(column.low), cells.text_of(column.high)
    return f"it holds {table.summary()}, but the model's range is {low} to {high}"


def _squeezes(column: NumberColumn, spread: float, rows: float) -> bool:
    """Whether the table's numbers fill too little of the model's range.

    It takes many rows to tell a narrow column from one whose tail did not show.
    """
    span = column.high - column.low
    trimmed = column.steps == _TRIMMED_STEPS and span != _TRIMMED_STEPS
    if trimmed and rows >= _MANY_ROWS:
        return 0 < spread < _SQUEEZED_TRIMMED * span
    return rows >= _ENOUGH_ROWS and 0 < spread < _SQUEEZED * span


def _flattens(column: NumberColumn | BinColumn, amounts: Amounts) -> bool:
    """Whether the model reads most of the table's numbers as one value.

    The test does not trust the column's own profile, which a modeler may have made up.
    """
    ranged = Amounts(amounts.profile, {*amounts.without, *amounts.profile.apart})
    few = column.profile is not None and ranged.rows < _SOME_ROWS
    points = amounts.points_apart if few else amounts.points
    if len(points) < 2:
        return False
    least, greatest = points[0], points[-1]
    if column.kind == "number":
        # A small table may show only rounding noise, or a long tail's short end.
        alike = column.encode(repr(least))[0] == column.encode(repr(greatest))[0]
        return alike and (column.profile is None or amounts.rows >= _ENOUGH_ROWS)
    # A model may well have one or two cuts, both far out in a tail.
    judged = len(column.cuts) >= (1 if column.profile is None else 3)
    return judged and _between_two_cuts(column, least, greatest)


def _between_two_cuts(column: BinColumn, least: float, greatest: float) -> bool:
    spread = greatest - least
    low, high = least - step(least, spread), greatest + step(greatest, spread)
    return spread > 0 and not any(low <= cut <= high for cut in column.cuts)


def _category_faults(column: CategoryColumn | GroupColumn, table: Profile) -> Iterator[str]:
    own = column.profile
    listed = {cells.key(text): text for text in column.listed}
    expects_blanks = "" in listed or column.kind == "groups"
    yield from _blank_faults(own, own.blanks if own else 0, expects_blanks, table, table.blanks)
    listed.pop("", None)
    yield from _lookalikes(column, table, listed)

    sample = cells.listed(list(listed.values()), 6)
    unfamiliar = f"it holds {table.summary()}, but the model lists {sample}"
    if table.numbers > 0.5 and not any(cells.number(key) is not None for key in listed):
        lists_all = column.kind == "category" and not column.other
        if lists_all or (table.kind == "number" and not listed.keys() & table.by_key.keys()):
            yield unfamiliar
    if own is not None:
        yield from _proportion_faults(own, table)
    # A grouping with a profile may single out rare categories alone.
    must_overlap = own is None or column.kind == "category"
    mostly_common = table.rare < 0.25 and table.blanks < 0.5
    if must_overlap and mostly_common and listed and not listed.keys() & table.by_key.keys():
        yield unfamiliar
    if own is None and column.kind == "category":
        limit = _POOLED if column.other else _NEVER_SEEN
        for text, proportion in table.common.items():
            if cells.key(text) not in listed and exceeds(proportion, limit, 0, table.rows):
                yield f"the model does not list {text!r}, which {proportion:.0%} of the rows hold"
        known = sum(table.by_key.get(key, table.unlisted_limit) for key in listed) + table.blanks
        if not column.other and exceeds(1 - known, 0.5, 0, table.rows):
            yield unfamiliar


def _lookalikes(
    column: CategoryColumn | GroupColumn, table: Profile, listed: dict[str, str]
) -> Iterator[str]:
    """Faults for spellings that look alike but score differently.

    A spelling that the table lacks is never tested, so it must act like the one that is.
    """
    tested = {outline(text): text for text in table.common}
    for key, text in listed.items():
        for spelling in [text, *sorted(numerals.in_a_file(text))]:
            twin = tested.get(outline(spelling))
            if twin and key not in table.by_key and column.encode(text) != column.encode(twin):
                yield f"the model tells {text!a} from {twin!a}, which is the table's spelling"


def _proportion_faults(own: Profile, table: Profile) -> Iterator[str]:
    rows = own.rows, table.rows
    if proportions_differ(own.numbers, table.numbers, *rows):
        yield f"it holds {table.summary()}, but the model's data held {own.summary()}"
    for one, other, where in [(table, own, "the table"), (own, table, "the model's data")]:
        for text, proportion in one.common.items():
            if other_proportion := other.proportion_of(cells.key(text)):
                if proportions_differ(proportion, other_proportion, *rows):
                    yield f"{text!r} is {proportion:.0%} of {where}, against {other_proportion:.0%}"
            elif exceeds(proportion, other.unlisted_limit, SLIGHT_DRIFT, *rows):
                yield f"{text!r} is {proportion:.0%} of {where}, and rare or absent in the other"
        # Many small categories may each be too rare to tell, and yet all be spelled another way.
        alone = [proportion for key, proportion in one.by_key.items() if key not in other.by_key]
        room = min(len(alone) * other.unlisted_limit, other.rare + resolution(other.rows))
        if exceeds(sum(alone) - len(alone) * resolution(one.rows) / 2, room, SLIGHT_DRIFT, *rows):
            yield f"it holds {table.summary()}, but the model's data held {own.summary()}"
