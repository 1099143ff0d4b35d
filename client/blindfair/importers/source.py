"""The model that is being imported, whichever library or file it comes from."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real

import numpy as np
import polars as pl
from scipy.special import expit

from blindfair import cells
from blindfair.errors import InputError
from blindfair.importers import frames
from blindfair.importers.forest import Flags, Floats, logit
from blindfair.importers.learner import Categories, SourceScorer
from blindfair.importers.pipeline import Stated

_BLOCK_CELLS = 1 << 23


class CannotScoreError(InputError):
    """The estimator itself refuses some rows."""


@dataclass(frozen=True)
class Cutoff:
    """Where the favourable class's score starts to be favourable."""

    score: float
    ties_favourable: bool

    def decide(self, scores: Floats) -> Flags:
        tied = self.ties(scores)
        return np.where(tied, self.ties_favourable, scores > self.score)

    def ties(self, scores: Floats) -> Flags:
        return np.abs(scores - self.score) <= 1e-9 * max(1, abs(self.score))


@dataclass(frozen=True)
class SourceModel:
    learner: SourceScorer
    transform: Callable[[frames.Frame], object] | None  # the steps before the learner, if any
    categories: Categories
    stated: Mapping[str, Stated]
    second_is_favourable: bool
    cutoffs: Sequence[Cutoff]  # those that it may have, the likeliest first
    own_decisions: Callable[[frames.Frame], Flags] | None  # None if no library can be asked

    @property
    def bare(self) -> bool:
        return self.transform is None

    def features(self, frame: frames.Frame, changes: Mapping[str, frames.Cells]) -> Floats:
        with asking(frame):
            frame = frames.replace(frame, changes) if changes else frame
            given = frame if self.transform is None else self.transform(frame)
            return self.learner.numbers(given, self.categories)

    def oriented(self) -> tuple[float, float]:
        """The favourable class's score is `sign · score + offset`."""
        if self.second_is_favourable:
            return 1, 0
        return -1, 0 if self.learner.scorer.logit else 1

    def scores(self, frame: frames.Frame) -> Floats:
        """The favourable class's, in floating point, from the learner as it was read."""
        sign, offset = self.oriented()
        step = max(1, _BLOCK_CELLS // self.learner.width)
        parts = []
        for start in range(0, len(frame), step):
            block = frames.take(frame, np.arange(start, min(start + step, len(frame))))
            parts.append(self.learner.scorer.scores(self.features(block, {})))
        return sign * np.concatenate(parts) + offset

    def decide(self, frame: frames.Frame) -> Flags:
        if self.own_decisions is None:
            return self.cutoffs[0].decide(self.scores(frame))
        with asking(frame):
            return self.own_decisions(frame)


def at_probability(learner: SourceScorer, probability: float, *, ties_favourable: bool) -> Cutoff:
    return Cutoff(logit(probability) if learner.scorer.logit else probability, ties_favourable)


@dataclass(frozen=True)
class BoosterCutoff:
    """How a booster's output, which is a probability or a raw score, becomes a decision."""

    raw: bool
    second: bool  # whether class 1 is favourable
    threshold: float | None  # the favourable class's least probability
    raw_cutoff: float | None  # the raw score above which the class is 1
    usual: float  # the probability above which it is 1, if neither of those is given

    def __post_init__(self) -> None:
        if self.raw_cutoff is not None:
            check_cutoff(self.raw_cutoff)
            if not self.raw:
                raise InputError(
                    "The model gives probabilities, to which cutoff cannot apply. Give threshold, "
                    "the favourable class's least probability."
                )
        if self.raw and (self.threshold is None) == (self.raw_cutoff is None):
            raise InputError(
                "The model gives raw scores, and does not say where they are cut. "
                "Give either cutoff, the score above which the class is 1 (0 for log-odds; "
                "XGBClassifier uses 0.5), or threshold, which reads them as log-odds."
            )

    @property
    def on_score(self) -> Cutoff:
        if self.threshold is not None:
            return Cutoff(logit(self.threshold), ties_favourable=True)
        score = logit(self.usual) if self.raw_cutoff is None else self.raw_cutoff
        return Cutoff(score if self.second else -score, ties_favourable=not self.second)

    def decide(self, output: Floats) -> Flags:
        if self.threshold is None:
            above = output > (self.usual if self.raw_cutoff is None else self.raw_cutoff)
            return above if self.second else ~above
        of_second = expit(output) if self.raw else output
        return (of_second if self.second else 1 - of_second) >= self.threshold


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not (isinstance(threshold, Real) and 0 < threshold < 1):
        raise InputError(
            "The threshold is the favourable class's probability, so it must lie between 0 and 1, "
            "such as 0.7."
        )


def check_cutoff(cutoff: float) -> None:
    if not (isinstance(cutoff, Real) and math.isfinite(cutoff)):
        raise InputError("The cutoff is the least favourable score: a number, such as 600.")


def favours_second(classes: Sequence[object], favourable: object) -> bool:
    keys = [cells.key(str(value)) for value in classes]
    if favourable is None and keys == ["0", "1"]:
        return True
    if favourable is None or cells.key(str(favourable)) not in keys:
        choices = cells.listed([str(value) for value in classes])
        raise InputError(f"Name the favourable class, one of {choices}.")
    return cells.key(str(favourable)) == keys[1]


@contextmanager
def asking(frame: frames.Frame) -> Iterator[None]:
    """Turn the estimator's errors into ours.

    Its messages may quote a cell, so are not copied. Its own words may quote a cell, so they are
    only chained.
    """
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")  # about the odd values that are tried
            yield
    except InputError as error:
        raise CannotScoreError(str(error)) from None
    except Exception as error:  # each library, and each user's own step, has its own kinds
        raise CannotScoreError(
            f"The estimator cannot score this table ({type(error).__name__}{_blanks(frame)}). "
            "Give the table that it was fitted on, in the same types, with no blank or category "
            "that it does not take."
        ) from error


def _blanks(frame: frames.Frame) -> str:
    if isinstance(frame, pl.DataFrame):
        names = [series.name for series in frame if series.has_nulls()]
    else:
        names = [str(name) for name, blank in frame.isna().any().items() if blank]
    return f"; there are blanks in {cells.listed(names)}" if names else ""
