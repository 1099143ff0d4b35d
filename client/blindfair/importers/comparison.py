"""What a file's source decides, by evidence that does not rest on how the file is read here.

There are two kinds: the file's own library, and a column that the source itself filled.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit, logit

from blindfair import cells, tables
from blindfair.errors import InputError
from blindfair.importers import frames, isolated
from blindfair.importers.conversion import Reference, few_enough
from blindfair.importers.forest import Floats
from blindfair.importers.learner import Hashed, as_numbers
from blindfair.importers.sample import Sample
from blindfair.importers.source import BoosterCutoff, SourceModel

_SAME = 1e-4  # XGBoost adds in 32 bits
# Of the scores' spread. A network computes in 32 bits, and scaling a column such as a year or a
# latitude magnifies that rounding.
_SAME_IN_A_NETWORK = 0.01
_DECIMALS = 6
_USUAL_CAUSES = "Check that the column comes from this very model, and check the options."


def with_library(
    model: isolated.SavedModel, source: SourceModel, rows: Sample, cutoff: BoosterCutoff
) -> Reference:
    """Raises `CannotAskError` if no release that knows the file is installed."""
    both = frames.stack(rows.given, rows.mixed().given)
    name, output = isolated.predict(model, _for_library(both, source))
    if len(output) == 2 * len(both):  # a network may give a value for each class
        output = output[1::2] - output[::2] if source.learner.raw else output[1::2]
    read = _of_second(source, source.scores(both))
    room = _SAME_IN_A_NETWORK * float(output.std()) if model.library == "onnxruntime" else 0
    read = read if source.learner.raw else expit(read)
    if not np.allclose(read, output, rtol=0, atol=max(_SAME, room)):
        raise InputError(
            f"{name} scores it otherwise than its file reads here. Save the model again with a "
            "current release of that library, or audit its decisions instead."
        )
    on_table, on_mixed = np.split(cutoff.decide(output), [len(rows.given)])
    return Reference(name, on_table, on_mixed, _USUAL_CAUSES)


def _for_library(frame: frames.Frame, source: SourceModel) -> object:
    """The frame to pass to the library, with categories by name so that it finds their codes."""
    names = frames.names(frame)
    if hashed := source.learner.hashed:
        columns = [
            [*map(Hashed.text, frames.values(frame, at))]
            if at in hashed
            else as_numbers(frame, at, None)
            for at in range(len(names))
        ]
        return np.array(columns, object).T
    if not source.categories:
        return np.column_stack([as_numbers(frame, at, None) for at in range(len(names))])
    if isinstance(frame, pl.DataFrame):
        raise isolated.CannotAskError("The library needs pandas to read categories.")
    plain = {
        name: frame[name].cat.set_categories(source.categories[at])  # XGBoost refuses any other
        if at in source.categories
        else as_numbers(frame, at, None)
        for at, name in enumerate(names)
    }
    return type(frame)(plain)


def _of_second(source: SourceModel, scores: Floats) -> Floats:
    """Turn the favourable class's scores into those of class 1, or back."""
    return scores if source.second_is_favourable else -scores


@dataclass(frozen=True)
class Recorded:
    """The table's columns of the source's own scores and decisions. Either may be absent."""

    scores: pl.Series | None
    decisions: pl.Series | None
    positive: object  # the favourable value among `decisions`

    @staticmethod
    def taken_from(
        table: pl.DataFrame, scores: str | None, decisions: str | None, positive: object
    ) -> tuple["Recorded", pl.DataFrame]:
        """Split the table into its columns of recorded scores and decisions, and the rest."""
        if positive is not None and decisions is None:
            raise InputError("--positive names a value of the column --decisions. Give that too.")
        named = [
            None if name is None else tables.column(table, name) for name in (scores, decisions)
        ]
        taken = {series.name for series in named if series is not None}
        rest = pl.DataFrame([series for series in table if series.name not in taken])
        return Recorded(named[0], named[1], positive), rest

    def references(
        self,
        source: SourceModel,
        rows: Sample,
        doubt: str | None,
        *,
        favourable: object = 1,
        rounding: float = _SAME,
    ) -> list[Reference]:
        """`doubt` is what the file and the table seem to contradict, which only a column settles.

        `rounding` is how far the file's own rounding can move a score. `favourable` is the
        favourable decision, unless another was named.
        """
        found = []
        if self.scores is not None:
            scores = _matching(self.scores, source, rows, rounding, doubt)
            cause = "Give the scores with all their decimals, or move the cut-off a little."
            decided = source.cutoffs[0].decide(scores)
            found.append(Reference(_named(self.scores), decided, None, doubt or cause))
        if self.decisions is not None:
            positive = favourable if self.positive is None else self.positive
            try:
                decided = tables.labels(self.decisions.to_frame(), self.decisions.name, positive)
            except InputError as error:
                raise InputError(f"{error} (--positive names the favourable value.)") from None
            cause = f"{_USUAL_CAUSES} Its value {str(positive)!r} was taken for favourable."
            found.append(Reference(_named(self.decisions), decided, None, doubt or cause))
        if doubt and not found:
            raise InputError(
                f"{doubt} If it is right as it is, show that with --scores or --decisions, a "
                "column of the source's own."
            )
        return found


def _named(series: pl.Series) -> str:
    return f"column {cells.listed([series.name])}"


def _matching(
    series: pl.Series, source: SourceModel, rows: Sample, rounding: float, doubt: str | None
) -> Floats:
    """The column as scores of the favourable class, if it holds the scores that the file gives."""
    given = tables.numbers(series.to_frame(), series.name)
    read = _of_second(source, source.scores(rows.given))
    forms = [(read, given)]  # what the column would hold, and the score that it then means
    if source.learner.scorer.logit:  # either class's probability will do
        odds = logit(np.clip(given, 0, 1))
        forms = [(expit(read), odds), (expit(-read), -odds), *forms]
    tolerance = rounding + half_unit(given)
    differing = [int((np.abs(given - expected) > tolerance).sum()) for expected, _ in forms]
    if few_enough(min(differing), len(given)):
        return _of_second(source, forms[int(np.argmin(differing))][1])
    gaps = given - read
    if not source.learner.scorer.logit and np.ptp(gaps) <= 2 * tolerance:
        doubt = f"They all differ by about {gaps.mean():.6g}, as if base points were missing."
    raise InputError(
        f"The scores in {_named(series)} are not the file's on {min(differing):,} of the table's "
        f"{len(given):,} rows. {doubt or _USUAL_CAUSES}"
    )


def half_unit(numbers: Floats) -> float:
    """The most that rounding to their decimals has moved them."""
    exact = (places for places in range(_DECIMALS) if (numbers.round(places) == numbers).all())
    return 0.5 / float(10 ** next(exact, _DECIMALS))
