"""What the steps before a model make of each column of the table.

That is measured, not read out: put chosen values into a column, and see which of the model's
features move, and to where. So any scaler, imputer, encoder or function works, as long as each
feature comes from one column of one row.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blindfair import cells, tables
from blindfair.encoding.columns import MAX_CODES, MAX_TERMS
from blindfair.errors import InputError
from blindfair.importers import frames
from blindfair.importers.forest import Flags, Floats
from blindfair.importers.pipeline import Stated
from blindfair.importers.sample import Sample
from blindfair.importers.source import CannotScoreError, SourceModel

Changes = Mapping[str, frames.Cells]

_ROWS = 256  # of the table, under the values that are tried
_GRID = 1_000  # of a column's numbers
_BLOCK_CELLS = 1 << 22
_UNSEEN_TEXT, _UNSEEN_NUMBER = "\1unseen", 9_999_991  # which 32 bits hold exactly


@dataclass
class Domain:
    """The values of one column that are worth trying."""

    stated: Stated
    counts: Counter[object]  # of the table's values, as the estimator is given them
    numbers: Floats | None  # each row's number or NaN, if it is a column of numbers
    text: Callable[[object], str] = frames.text  # a value as the table holds it

    @cached_property
    def grid(self) -> Floats:
        """Numbers across the table's range, with those that the estimator names."""
        assert self.numbers is not None
        distinct = np.unique(self.numbers[~np.isnan(self.numbers)])
        if len(distinct) > _GRID:
            distinct = distinct[np.linspace(0, len(distinct) - 1, _GRID).astype(int)]
        edges = np.unique([edge for edge in self.stated.edges if math.isfinite(edge)])
        between = (edges[1:] + edges[:-1]) / 2
        grid = np.unique(np.concatenate([distinct, edges, between, self.number_codes()]))
        return grid if len(grid) else np.zeros(1)

    def number_codes(self) -> list[float]:
        numbers = (cells.number(frames.text(code)) for code in self.stated.codes)
        return [number for number in numbers if number is not None]

    def words(self) -> list[object]:
        """The values in a column of numbers that are neither numbers nor blank."""
        texts = {value: frames.text(value) for value in [*self.counts, *self.stated.codes]}
        return [value for value, text in texts.items() if text and cells.number(text) is None]

    def categories(self) -> list[object]:
        """The commonest first. A yes or no has both, whichever the table holds."""
        held = [value for value, _ in self.counts.most_common(MAX_TERMS + 1)]
        truths = [False, True] if self._is_truth() else []
        # A code may be stated for all columns, and counts in those that hold its like.
        kinds = {isinstance(value, str) for value in held if frames.text(value)}
        codes = [code for code in self.stated.codes if isinstance(code, str) in kinds]
        return list(dict.fromkeys([*held, *self.stated.categories, *(truths or codes)]))

    def unseen(self) -> list[object]:
        if self._is_truth():
            return []
        words = any(isinstance(value, str) for value in self.categories())
        return [_UNSEEN_TEXT if words else _UNSEEN_NUMBER]

    def blank(self) -> frames.Cells:
        return [self.stated.blank] if self.numbers is None else np.array([math.nan])

    def _is_truth(self) -> bool:
        return any(isinstance(value, bool) for value in self.counts)


class Probe:
    def __init__(self, source: SourceModel, sample: Sample) -> None:
        self._source, self._given, self._table = source, sample.given, sample.table
        self.rows = sample.table.height
        self.first_row = self._features({}, 1)[0]
        self._check_rows_apart()
        self.domains = {name: self._domain(sample, name) for name in sample.table.columns}
        self._keep_as_given()
        self.own = self._own_features()  # for each column that the model uses
        self.domains = {name: self.domains[name] for name in self.own}

    def respond(self, changes: Changes) -> dict[str, Floats]:
        """For each column, its own features at each of its values."""
        changes = {name: values for name, values in changes.items() if len(values)}
        longest = max(map(len, changes.values()), default=0)
        step = max(1, _BLOCK_CELLS // self._source.learner.width)
        parts: dict[str, list[Floats]] = {name: [] for name in changes}
        for start in range(0, longest, step):
            block = {n: own[start : start + step] for n, own in changes.items() if len(own) > start}
            features = self._features(block, min(step, longest - start))
            for name, values in block.items():
                parts[name].append(features[: len(values), self.own[name]])
        return {name: np.concatenate(own) for name, own in parts.items()}

    def respond_if_taken(self, changes: Changes) -> dict[str, Floats]:
        """`respond`, without the columns whose values the estimator refuses."""
        return self.respond(self._taken(changes))

    def _features(self, changes: Changes, rows: int) -> Floats:
        """The features of the table's first rows, with `changes` repeated down their columns."""
        frame = frames.take(self._given, np.arange(rows) % self.rows)
        repeated = {name: _repeated(values, rows) for name, values in changes.items()}
        return self._source.features(frame, repeated)

    def _taken(self, changes: Changes) -> Changes:
        def takes(names: Sequence[str]) -> bool:
            self._features({n: changes[n] for n in names}, max(len(changes[n]) for n in names))
            return True

        names = [name for name, values in changes.items() if len(values)]
        return {name: changes[name] for name in _passing(names, takes)}

    def _check_rows_apart(self) -> None:
        few = _ROWS // 8
        if _differ(self._features({}, few), self._features({}, _ROWS)[:few]).any():
            raise InputError(
                "A step of the pipeline reads each row in the light of the others, such as a rank "
                "or fillna(median()). Use a step that is fitted once, such as SimpleImputer."
            )

    def _domain(self, sample: Sample, name: str) -> Domain:
        stated = self._source.stated.get(name, Stated())
        place = frames.names(self._given).index(name)
        numbers, faulty = tables.parse_numbers(sample.table, name)
        if not stated.categories and frames.holds_numbers(self._given, place):
            tables.refuse_faulty(sample.table, name, faulty)
            return Domain(stated, Counter(), numbers)
        domain = self._categories(name, stated)
        if stated.categories or frames.declared_categories(self._given, place) is not None:
            return domain
        if np.isfinite(numbers).any() and len(domain.words()) <= MAX_CODES:
            domain.numbers = numbers
        return domain

    def as_categories(self, name: str) -> None:
        self.domains[name] = self._categories(name, self.domains[name].stated)

    def _categories(self, name: str, stated: Stated) -> Domain:
        counts = Counter(frames.values(self._given, frames.names(self._given).index(name)))
        domain = Domain(stated, counts, None)
        long = (value for value in counts if frames.text_in_32_bits(value) != frames.text(value))
        if (example := next(long, None)) is not None:
            held = set(tables.texts(self._table, name).unique())
            if frames.text_in_32_bits(example) in held:
                domain.text = frames.text_in_32_bits
        return domain

    def _keep_as_given(self) -> None:
        """A column that a step reads otherwise once it is floats, say as text, holds categories."""
        as_given: dict[str, frames.Cells] = {}
        as_floats: dict[str, frames.Cells] = {}
        for name, domain in self.domains.items():
            if domain.numbers is None:
                continue
            rows = np.flatnonzero(~np.isnan(domain.numbers))[:_ROWS]
            if len(rows) and not self._source.bare:
                place = frames.names(self._given).index(name)
                as_given[name] = frames.values(frames.take(self._given, rows), place)
                as_floats[name] = domain.numbers[rows]

        def alike(names: Sequence[str]) -> bool:
            given = self._features({name: as_given[name] for name in names}, _ROWS)
            floats = self._features({name: as_floats[name] for name in names}, _ROWS)
            return not _differ(given, floats, 1e-6).any()

        for name in as_floats.keys() - _passing(list(as_floats), alike):
            self.as_categories(name)

    def _own_features(self) -> dict[str, list[int]]:
        """Find the features that each column moves.

        Half of the columns are changed at a time, so that a feature's responses spell its column's
        number in binary.
        """
        names, used = list(self.domains), list(self._source.learner.scorer.features)
        if self._source.bare:
            return {names[feature]: [feature] for feature in used}
        trials = self._trials()
        owners, moved = np.zeros(len(used), int), np.zeros(len(used), bool)
        for bit in range(len(names).bit_length()):
            with_bit = {name for number, name in enumerate(names) if number >> bit & 1}
            ones = self._moved_by(with_bit, trials)[used]
            zeros = self._moved_by(set(names) - with_bit, trials)[used]
            if (ones & zeros).any():
                feature = used[int((ones & zeros).argmax())]
                raise _joint_feature([n for n in names if self._moved_by({n}, trials)[feature]])
            owners += ones.astype(int) << bit
            moved |= ones | zeros
        own: dict[str, list[int]] = {}
        for place in sorted(np.flatnonzero(moved), key=owners.__getitem__):
            own.setdefault(names[owners[place]], []).append(used[place])
        return own

    def _trials(self) -> list[tuple[Changes, Floats]]:
        """Sets of values to try, each with the features of the unchanged rows beneath them."""
        usual: dict[str, frames.Cells] = {}
        odd: dict[str, frames.Cells] = {}
        for name, domain in self.domains.items():
            if domain.numbers is None:
                usual[name], odd[name] = domain.categories()[: MAX_TERMS + 1], domain.unseen()
            else:
                grid = domain.grid
                usual[name], odd[name] = np.append(grid, grid[-1] + 1), domain.words()
        taken = dict(self._taken(usual))
        for name in usual.keys() - taken.keys():  # it takes only what the table holds
            taken[name] = frames.values(self._given, frames.names(self._given).index(name))[:_GRID]
        blanks = {name: domain.blank() for name, domain in self.domains.items()}
        trials = [taken, self._taken(odd), self._taken(blanks)]
        lengths = [_ROWS + max(map(len, changes.values()), default=0) for changes in trials]
        return [(own, self._features({}, rows)) for own, rows in zip(trials, lengths, strict=True)]

    def _moved_by(self, names: set[str], trials: list[tuple[Changes, Floats]]) -> Flags:
        moved = np.zeros(self._source.learner.width, bool)
        for changes, before in trials:
            if chosen := {name: changes[name] for name in names & changes.keys()}:
                # In an array, one column's type can change how another's 32 bits are rounded.
                moved |= _differ(self._features(chosen, len(before)), before, 1e-6).any(axis=0)
        return moved


def _passing(names: Sequence[str], passes: Callable[[Sequence[str]], bool]) -> list[str]:
    """The names that pass a test which fails for a set if it fails for any one of them."""
    try:
        if not names or passes(names):
            return list(names)
    except CannotScoreError:
        pass
    if len(names) == 1:
        return []
    half = len(names) // 2
    return _passing(names[:half], passes) + _passing(names[half:], passes)


def _repeated(values: frames.Cells, rows: int) -> frames.Cells:
    if isinstance(values, np.ndarray):
        return np.resize(values, rows)
    return (values * math.ceil(rows / len(values)))[:rows]


def _differ(one: Floats, other: Floats, tolerance: float = 1e-9) -> Flags:
    return ~np.isclose(one, other, rtol=tolerance, atol=1e-12, equal_nan=True)


def _joint_feature(names: list[str]) -> InputError:
    return InputError(
        f"A step of the pipeline combines the columns {cells.listed(names)} into one feature, so "
        "the model is not additive in columns, nor a tree over them. Put that feature into the "
        "table as a column of its own and fit the model again, or audit its decisions instead."
    )
