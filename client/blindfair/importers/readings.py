"""Each column as the model tells its values apart: by category, or by steps along the numbers."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from blindfair import cells
from blindfair.encoding.columns import MAX_CODES, MAX_TERMS
from blindfair.encoding.fit import RARE
from blindfair.errors import InputError
from blindfair.importers.forest import Floats
from blindfair.importers.probe import Domain, Probe

# Maps a column's features to rows that are equal, and never NaN, wherever the model acts alike.
Signature = Callable[[str, Floats], Floats]
# Whether the model itself takes a row of a column's features.
Usable = Callable[[Floats], bool]

NEGLIGIBLE = 0.001  # the proportion of rows that an import may decide otherwise
_FAR = 1e18  # beyond any feature, and within 32 bits after any sensible scaling
_COMMON = 8  # a code that the estimator does not name is among a column's commonest values


@dataclass(frozen=True)
class Categories:
    name: str
    features: dict[str, Floats]  # by spelling, the commonest first; "" is blank
    unseen: Floats


@dataclass(frozen=True)
class Numbers:
    name: str
    values: Floats  # the table's, with NaN for blanks and codes
    grid: Floats  # its ends are as far out as the estimator goes
    codes: dict[float | str, Floats]
    blank: Floats
    takes_blank: bool

    def off_codes(self, points: Floats) -> Floats:
        """`points`, with any that the estimator could take for a code moved just above it."""
        for code in _among(self.codes):
            points = np.where(np.abs(points - code) < _near(code), code + _near(code), points)
        return points

    def snapped(self, cuts: Floats) -> Floats:
        """A step that ends beside a code ends at it."""
        for code in _among(self.codes):
            cuts = np.where(np.abs(cuts - code) <= 2 * _near(code), code, cuts)
        return cuts


def plain_signature(name: str, features: Floats) -> Floats:
    return np.where(np.isnan(features), -np.inf, features)


def read(
    probe: Probe, signature: Signature, usable: Usable
) -> tuple[dict[str, Categories], dict[str, Numbers]]:
    _find_numbered_categories(probe)
    blanks = probe.respond_if_taken({name: own.blank() for name, own in probe.domains.items()})
    blank = {name: rows[0] for name, rows in blanks.items() if usable(rows[0])}
    return _categories(probe, signature, usable, blank), _numbers(probe, signature, blank)


def _number_domains(probe: Probe) -> dict[str, Domain]:
    return {name: own for name, own in probe.domains.items() if own.numbers is not None}


def _near(number: float) -> float:
    """A distance from `number` that is small, but that 32-bit floats can still represent."""
    return max(abs(number) * 1e-6, 1e-30)


def _isolated(
    probe: Probe, points: Mapping[str, Floats], signature: Signature
) -> dict[str, Floats]:
    """The points at which a feature leaves the span of their neighbours, or has no neighbours."""
    around = {}
    for name, own in points.items():
        near = np.array([_near(point) for point in own])
        around[name] = np.concatenate([own - near, own, own + near])
    found = dict(points)
    for name, features in probe.respond_if_taken(around).items():
        below, at, above = np.split(signature(name, features), 3)
        outside = (at < np.minimum(below, above)) | (at > np.maximum(below, above))
        found[name] = points[name][outside.any(axis=1)]
    return found


def _find_numbered_categories(probe: Probe) -> None:
    """A step that looks numbers up, one by one, reads them as categories."""
    grids = {name: own.grid for name, own in _number_domains(probe).items()}
    inner = {name: grid[1:-1] if len(grid) > 3 else grid for name, grid in grids.items()}
    for name, isolated in _isolated(probe, inner, plain_signature).items():
        unnamed = np.setdiff1d(isolated, [0, *probe.domains[name].number_codes()])
        if 2 * len(unnamed) >= len(inner[name]):
            probe.as_categories(name)


def _categories(
    probe: Probe, signature: Signature, usable: Usable, blank: Mapping[str, Floats]
) -> dict[str, Categories]:
    domains = {name: own for name, own in probe.domains.items() if own.numbers is None}
    values = {name: own.categories() for name, own in domains.items()}
    for name, own in values.items():
        if len(own) > MAX_TERMS:
            raise InputError(
                f"The model reads column {name!r} as over {MAX_TERMS:,} categories. Pool the rare "
                "ones, or put the number that it makes of them into the table."
            )
    features = probe.respond_if_taken(values)
    refused = {name: list(domains[name].counts) for name in values.keys() - features.keys()}
    values, features = values | refused, features | probe.respond(refused)
    unseen = probe.respond_if_taken({name: own.unseen() for name, own in domains.items()})
    found = {}
    for name, domain in domains.items():
        taken = name in unseen and usable(unseen[name][0])
        other = unseen[name][0] if taken else features[name][0]
        rows = zip(values[name], features[name], signature(name, features[name]), strict=True)
        tried = [_Tried(value, own, marks.tobytes()) for value, own, marks in rows if usable(own)]
        as_unseen = signature(name, other[None])[0].tobytes()
        _check_listed(name, domain, tried, as_unseen)
        spelled = _by_spelling(name, domain, tried, as_unseen)
        spelled.setdefault("", blank.get(name, features[name][0]))
        found[name] = Categories(name, spelled, other)
    return found


@dataclass(frozen=True)
class _Tried:
    value: object
    features: Floats
    signature: bytes


def _check_listed(name: str, domain: Domain, tried: list[_Tried], unseen: bytes) -> None:
    """Raise if new rows would often hold a category that the table lacks.

    The number of values that occur once predicts how often.
    """
    stated = set(domain.stated.categories)
    once = sum(
        domain.counts[own.value] == 1 and own.value not in stated and own.signature != unseen
        for own in tried
    )
    if once > max(2, NEGLIGIBLE * domain.counts.total()):
        raise InputError(
            f"The model tells apart {once:,} values of {name!r} that occur once in the table, so "
            "fresh rows will hold more, and its steps do not list them. Clean or compute that "
            "column in the table, so that it holds plain categories or numbers, and fit it again."
        )


def _by_spelling(
    name: str, domain: Domain, tried: list[_Tried], unseen: bytes
) -> dict[str, Floats]:
    """Values that blindfair takes for one category go as the commonest of them does.

    The list is public, so it leaves out rare values that the model does not know.
    """
    first: dict[str, _Tried] = {}
    stated, differing = set(domain.stated.categories), 0.0
    for own in tried:
        key = cells.key(domain.text(own.value))
        usual = first.setdefault(key, own)
        if usual.signature == own.signature:
            continue
        differing += domain.counts[own.value]
        unmeasured = not domain.counts[own.value] and {own.value, usual.value} <= stated
        if unmeasured or differing > NEGLIGIBLE * domain.counts.total():
            kinds = (
                "categories that differ only in letter case or spaces"
                if key
                else 'kinds of blank, such as None, NaN and ""'
            )
            raise InputError(
                f"In column {name!r} the model tells apart {kinds}, which a table cannot. "
                "Clean that column and fit the model again."
            )
    rare = max(2, RARE * domain.counts.total())
    return {
        domain.text(own.value): own.features
        for key, own in first.items()
        if own.signature != unseen
        or own.value in stated
        or domain.counts[own.value] >= rare
        or own is tried[0]
        or not key
    }


def _numbers(probe: Probe, signature: Signature, blank: Mapping[str, Floats]) -> dict[str, Numbers]:
    domains = _number_domains(probe)
    isolated = _isolated(probe, {name: _suspects(own) for name, own in domains.items()}, signature)
    grids = _widest(probe, {name: own.grid for name, own in domains.items()})
    found = {}
    for name, domain in domains.items():
        assert domain.numbers is not None
        codes = _codes(probe, name, np.union1d(isolated[name], domain.number_codes()))
        values = np.where(np.isin(domain.numbers, _among(codes)), math.nan, domain.numbers)
        if name in blank:
            fallback = blank[name]
        elif domain.number_codes():  # its imputer has another way to write a blank
            fallback = codes[domain.number_codes()[0]]
        else:
            known = np.sort(values[~np.isnan(values)])
            median = known[len(known) // 2 :][:1] if len(known) else np.zeros(1)
            fallback = probe.respond({name: median})[name][0]
        found[name] = Numbers(name, values, grids[name], codes, fallback, name in blank)
    return found


def _among(codes: Mapping[float | str, Floats]) -> list[float]:
    return [code for code in codes if isinstance(code, float)]


def _suspects(domain: Domain) -> Floats:
    assert domain.numbers is not None
    counts = Counter(domain.numbers[~np.isnan(domain.numbers)].tolist())
    common = [number for number, count in counts.most_common(_COMMON) if count > 1]
    return np.unique([*common, *domain.grid[[0, -1]], 0])


def _codes(probe: Probe, name: str, numbers: Floats) -> dict[float | str, Floats]:
    codes: dict[float | str, Floats] = {}
    for values in (numbers, probe.domains[name].words()):
        rows = probe.respond_if_taken({name: values}).get(name, ())
        for value, features in zip(values, rows, strict=False):
            codes[float(value) if isinstance(value, float) else cells.key(str(value))] = features
    if len(codes) > MAX_CODES:
        raise InputError(f"Column {name!r} has over {MAX_CODES} special codes. Pool some of them.")
    return codes


def _widest(probe: Probe, grids: dict[str, Floats]) -> dict[str, Floats]:
    """The grids, with the far points at which the steps still give numbers."""
    for point in (-_FAR, 0.0, _FAR):
        outside = [name for name, grid in grids.items() if not grid[0] <= point <= grid[-1]]
        for name, rows in probe.respond_if_taken({n: np.array([point]) for n in outside}).items():
            if np.isfinite(rows).all() or _absent_as_before(probe, name, grids[name], rows):
                grids[name] = np.union1d(grids[name], [point])
    return grids


def _absent_as_before(probe: Probe, name: str, grid: Floats, rows: Floats) -> bool:
    """XGBoost reads a sparse matrix's zeros as NaN, so a one-hot row is NaN nearly throughout."""
    inside = probe.respond({name: grid[[0, -1]]})[name]
    return bool((np.isfinite(rows) | np.isnan(inside).any(axis=0)).all())
