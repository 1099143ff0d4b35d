"""From a source to a model family, checked against the source's own decisions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from blindfair.encoding import Encoding
from blindfair.errors import InputError
from blindfair.families.base import Family
from blindfair.importers import additive, ensemble, network
from blindfair.importers.forest import Flags, Floats, SourceForest
from blindfair.importers.learner import SourceNetwork
from blindfair.importers.probe import Probe
from blindfair.importers.readings import NEGLIGIBLE
from blindfair.importers.sample import MIXED_ROWS, Sample
from blindfair.importers.source import Cutoff, SourceModel

MIN_AGREEMENT = 1 - NEGLIGIBLE
_AIM = NEGLIGIBLE / 5  # a form that differs less often leaves room for the luck of fresh rows
_ROUNDING = 2**-11  # of the scores' spread: more than integer weights can move a score


@dataclass(frozen=True)
class Converted:
    """An imported model. Its agreement is the lowest with any of `compared_with`."""

    family: Family = field(repr=False)
    rows: int
    agreement: float | None  # the part of the table's rows that it decides as its source does
    fresh_agreement: float | None  # the same for rows mixed from the table's cells
    favourable: float  # the part of the table's rows that it decides favourably
    compared_with: tuple[str, ...]  # the estimator, a library or columns; none if not compared
    why_no_library: str | None = None  # if saved trees could not be put to their library


@dataclass(frozen=True, repr=False)
class Reference:
    """A source's favourable decisions, which do not come from our own reading of it."""

    name: str
    on_table: Flags
    on_mixed: Flags | None  # a column has none
    cure: str  # if the import differs


@dataclass(frozen=True)
class _Trial:
    """An integer form against the estimator or, for a file, against how it was read here."""

    family: Family
    on_table: Flags
    on_mixed: Flags
    agreement: float
    fresh_agreement: float

    @property
    def passes(self) -> bool:
        rows = len(self.on_table)
        on_table = few_enough(round((1 - self.agreement) * rows), rows)
        return on_table and self.fresh_agreement >= MIN_AGREEMENT

    @property
    def differing(self) -> float:
        """The part of both kinds of row that it decides otherwise."""
        rows = len(self.on_table)
        return 1 - (self.agreement * rows + self.fresh_agreement * MIXED_ROWS) / (rows + MIXED_ROWS)


def convert(
    source: SourceModel,
    sample: Sample,
    weight_bits: int | None = None,
    number_bits: int | None = None,
    *,
    references: Sequence[Reference] = (),
) -> Converted:
    """Find the best whole-number form, and measure its agreement with the original.

    Only the estimator itself and `references` count as the original.
    """
    best = _best_form(source, sample, weight_bits, number_bits)
    names = ["the estimator"] if source.own_decisions else []
    on_table = [best.agreement] if source.own_decisions else []
    on_mixed = [best.fresh_agreement] if source.own_decisions else []
    for reference in references:
        names.append(reference.name)
        on_table.append(_agreement(best.on_table, reference.on_table, reference, "the table's"))
        if reference.on_mixed is not None:
            on_mixed.append(_agreement(best.on_mixed, reference.on_mixed, reference, "fresh"))
    return Converted(
        best.family,
        rows=len(best.on_table),
        agreement=min(on_table, default=None),
        fresh_agreement=min(on_mixed, default=None),
        favourable=float(best.on_table.mean()),
        compared_with=tuple(names),
    )


def _agreement(decided: Flags, wanted: Flags, reference: Reference, which: str) -> float:
    agreement = float(np.mean(decided == wanted))
    if not few_enough(int((decided != wanted).sum()), len(wanted)):
        raise InputError(
            f"The import decides only {agreement:.2%} of {which} rows as {reference.name} does, "
            f"and {MIN_AGREEMENT:.1%} is required. It is favourable for {decided.mean():.1%} of "
            f"them, against {wanted.mean():.1%}. {reference.cure}"
        )
    return agreement


def few_enough(differing: int, rows: int) -> bool:
    """One row on the very edge does not condemn the import of a small table."""
    return differing <= max(1, NEGLIGIBLE * rows)


def _best_form(
    source: SourceModel, sample: Sample, weight_bits: int | None, number_bits: int | None
) -> _Trial:
    _check_bits(source, weight_bits, number_bits)
    wanted = source.decide(sample.given)
    probe = Probe(source, sample)
    mixed = sample.mixed()
    wanted_mixed = source.decide(mixed.given)
    scores = np.concatenate([source.scores(sample.given), source.scores(mixed.given)])
    cutoff = _cutoff(source, scores, np.concatenate([wanted, wanted_mixed]))

    tried = []
    for family in _candidates(source, probe, sample, cutoff, weight_bits, number_bits):
        on_table, on_mixed = family.decide(sample.table), family.decide(mixed.table)
        agreement = float(np.mean(on_table == wanted))
        fresh = float(np.mean(on_mixed == wanted_mixed))
        tried.append(_Trial(family, on_table, on_mixed, agreement, fresh))
        if tried[-1].differing <= _AIM and tried[-1].passes:
            break
    best = min(tried, key=lambda trial: (not trial.passes, trial.differing))
    # Later forms cost more or clip fresh rows sooner, so they must be clearly better.
    for trial in tried:
        if trial.passes and trial.differing <= best.differing + _AIM:
            return trial
    cure = (
        "Leave out weight_bits and number_bits, or give more."
        if weight_bits or number_bits
        else _why_not(source, best.family)
    )
    raise InputError(
        f"The integer model decides only {best.agreement:.2%} of the table's rows, and "
        f"{best.fresh_agreement:.2%} of rows mixed from its cells, as the estimator does. "
        f"{MIN_AGREEMENT:.1%} is required. {cure}"
    )


def _check_bits(source: SourceModel, weight_bits: int | None, number_bits: int | None) -> None:
    bits = {"weight_bits": weight_bits, "number_bits": number_bits}
    given = {name: value for name, value in bits.items() if value is not None}
    if given and isinstance(source.learner.scorer, SourceForest):
        raise InputError(f"Trees take no {' or '.join(given)}: their cuts are exact. Leave it out.")
    Encoding(columns=(), **given)  # refuses bits that are out of range


def _candidates(
    source: SourceModel,
    probe: Probe,
    sample: Sample,
    cutoff: Cutoff,
    weight_bits: int | None,
    number_bits: int | None,
) -> Iterator[Family]:
    scorer = source.learner.scorer
    if isinstance(scorer, SourceForest):
        return ensemble.candidates(source, scorer, probe, sample.table, cutoff)
    if isinstance(scorer, SourceNetwork):
        return network.candidates(
            source, scorer, probe, sample.table, cutoff, weight_bits, number_bits
        )
    return additive.candidates(
        source, scorer, probe, sample.table, cutoff, weight_bits, number_bits
    )


def _cutoff(source: SourceModel, scores: Floats, wanted: Flags) -> Cutoff:
    """The cut-off that the source states or, behind a calibration, the one that it acts on."""

    def differing(cutoff: Cutoff) -> float:
        return float(np.mean(cutoff.decide(scores) != wanted))

    stated = [
        *source.cutoffs,
        *(Cutoff(own.score, not own.ties_favourable) for own in source.cutoffs),
    ]
    cutoff = min(stated, key=differing)
    if differing(cutoff) > _AIM / 2:
        cutoff = min(cutoff, _observed(scores, wanted), key=differing)
    if differing(cutoff) > NEGLIGIBLE:
        raise InputError(
            "The estimator's decisions do not follow from one cut-off on its model's score: the "
            f"best explains {1 - differing(cutoff):.2%} of them. Import the model inside it, or "
            "audit its decisions instead."
        )
    are_points = (
        not isinstance(source.learner.scorer, SourceForest) and not source.learner.scorer.logit
    )
    return _clear_of_ties(cutoff, scores) if are_points or cutoff.ties(scores).any() else cutoff


def _observed(scores: Floats, wanted: Flags) -> Cutoff:
    """The cut-off that best separates the decisions, midway between two neighbouring scores."""
    distinct, places = np.unique(scores, return_inverse=True)
    lost = np.cumsum(np.bincount(places, np.where(wanted, 1, -1)))
    edges = np.concatenate([[distinct[0] - 1], distinct, [distinct[-1] + 1]])
    best = int(np.argmin(np.concatenate([[0], lost])))
    return Cutoff(float(edges[best] + edges[best + 1]) / 2, ties_favourable=True)


def _clear_of_ties(cutoff: Cutoff, scores: Floats) -> Cutoff:
    """Move the cut-off towards the next score, so that rounding cannot change a tie's result."""
    direction = -1 if cutoff.ties_favourable else 1
    distances = direction * (scores[~cutoff.ties(scores)] - cutoff.score)
    most = _ROUNDING * float(np.abs(distances).max(initial=0))
    room = float(distances[distances > 0].min(initial=np.inf)) / 2
    return Cutoff(cutoff.score + direction * min(most, room), cutoff.ties_favourable)


def _why_not(source: SourceModel, family: Family) -> str:
    numbers = [column for column in family.encoding.columns if column.kind == "number"]
    if not numbers:
        return (
            "Its steps read some cells otherwise than a table holds them, or too many rows score "
            "almost exactly the cut-off. Give it clean columns, or move the threshold a little."
        )
    if isinstance(source.learner.scorer, SourceNetwork):
        return (
            "Sixteen bits are too coarse for this network, as when a column has far-off values or "
            "is not scaled. Clip and scale the columns, and fit it again."
        )
    # The largest weight sets how finely all the others are rounded.
    terms = zip(family.encoding.terms[1:], family.weights[1:], strict=True)
    largest = max(terms, key=lambda pair: abs(pair[1]))[0].name
    return (
        f"The term {largest!r} spans so much of the score that the rest is rounded too coarsely. "
        "Clip or bin its extreme values, or regularise the model, and fit it again."
    )
