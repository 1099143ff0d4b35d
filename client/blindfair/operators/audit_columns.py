"""Reading the columns of a table of decisions, and saying what they meant."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from blindfair import cells, tables
from blindfair.audit.source import MAX_DECISION_VALUES, MAX_JOB_CATEGORIES, Source
from blindfair.errors import InputError
from blindfair.operators.upload import Upload

_MAX_NAME = 200
# How exports write that there is no decision. Counted as rejections, they would move every rate.
_NO_DECISION = ("na", "n/a", "#n/a", "nan", "null", "unknown", "missing", "-", "--", "?")


@dataclass(frozen=True)
class Columns:
    decision: str | None
    score: str | None
    selected: object
    outcome: str | None
    positive: object
    job_category: str | None
    amount: str | None = None

    def take(self, upload: Upload) -> Source:
        """Fill in the upload's values, outcomes and job categories."""
        table, column = upload.table, self.decision or self.score or self.amount or ""
        self._check_names(upload)
        unfavourable: list[str] = []
        if self.amount:
            favourable = [_favourable_end(self.selected)]
            upload.values = tables.numbers(table, column)
        elif self.score:
            favourable = [_direction(self.selected)]
            upload.values = tables.numbers(table, column)
            _check_split(upload.values, column, favourable[0])
        else:
            favourable, unfavourable = _take_decisions(upload, column, _listed(self.selected))
        positive = None
        if self.outcome:
            upload.take_labels(self.outcome, self.positive)
            assert upload.labels is not None
            positive = _favourable(table, self.outcome, upload.labels, self.positive)
        return Source(
            column=_name(tables.column(table, column).name),
            favourable=favourable[0],
            also_favourable=favourable[1:],
            unfavourable=unfavourable,
            outcome_column=self.outcome and _name(tables.column(table, self.outcome).name),
            positive=positive,
            job_categories=_take_job_categories(upload, self.job_category),
        )

    def _check_names(self, upload: Upload) -> None:
        given = [upload.id, self.decision, self.score, self.amount, self.outcome, self.job_category]
        if "" in given:
            raise InputError("A column's name is empty. Name the column, or leave the option out.")
        names = [tables.column(upload.table, name).name for name in given if name is not None]
        attributes = {cells.key(attribute.name) for attribute in upload.cohort.terms.attributes}
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"Column {name!r} is named for two uses. Give each its own.")
            if cells.key(name) in attributes:
                raise InputError(f"No daemon may see the attribute {name!r}. Name another column.")


def _listed(selected: object) -> list[object]:
    if isinstance(selected, list | tuple | set | frozenset):
        return list(selected)
    return [] if selected is None else [selected]


def _take_decisions(upload: Upload, name: str, wanted: list[object]) -> tuple[list[str], list[str]]:
    """Returns the favourable values, and the others if the column has more than two."""
    texts = tables.texts(upload.table, name)
    spellings = [text for text, _ in tables.counted(texts)]
    commonest = {cells.key(text): text for text in reversed(spellings)}
    if len(commonest) <= 2 and len(wanted) <= 1:
        selected = wanted[0] if wanted else None
        chosen = upload.flags(name, selected)
        upload.values = chosen.astype(float)
        return [_favourable(upload.table, name, chosen, selected)], []

    if len(commonest) > MAX_DECISION_VALUES:
        raise InputError(
            f"Column {name!r} has {len(commonest):,} different values, and a column of decisions "
            f"may have {MAX_DECISION_VALUES}. If they are scores, load them as scores."
        )
    undecided = [text for text in spellings if cells.key(text) in _NO_DECISION]
    tables.refuse(texts.is_null(), name, "is blank. Fill it in or remove the row.")
    tables.refuse(texts.is_in(undecided), name, "holds no decision. Fill it in or remove the row.")
    keys = dict.fromkeys(cells.key(cells.text_of(value)) for value in wanted)
    if not keys or not keys.keys() < commonest.keys():
        raise InputError(
            f"Say which values of column {name!r} are favourable: one or more, but not all, of "
            f"{cells.listed(sorted(commonest.values()))}."
        )
    favourable = [text for text in spellings if cells.key(text) in keys]
    upload.values = texts.is_in(favourable).to_numpy().astype(float)
    others = sorted(commonest.keys() - keys.keys())
    return [_name(commonest[key]) for key in keys], [_name(commonest[key]) for key in others]


def _named_end(selected: object) -> str:
    return ",".join(cells.key(cells.text_of(one)) for one in _listed(selected))


def _favourable_end(selected: object) -> str:
    """It has no default, since the wrong one would name the wrong group as worse off."""
    if (end := _named_end(selected)) not in ("high", "low"):
        raise InputError(
            "With amounts, `selected` says which are better for the person: 'low' for a price, "
            "or 'high' for pay."
        )
    return end


def _direction(selected: object) -> str:
    direction = _named_end(selected) or "high"
    if direction not in ("high", "low"):
        raise InputError(
            "With scores, `selected` says which side of the median is favourable: 'high' or 'low'. "
            "To use a cut-off, load a column of decisions."
        )
    return direction


def _check_split(scores: np.ndarray, name: str, direction: str) -> None:
    """An audit of scores with nobody on the favourable side would spend its budget on nothing."""
    best = scores.max(initial=-np.inf) if direction == "high" else scores.min(initial=np.inf)
    if 2 * np.count_nonzero(scores == best) > len(scores):
        raise InputError(
            f"Over half of column {name!r} has the {direction}est score, so nobody is beyond the "
            "median. Load a column of decisions instead."
        )


def _favourable(table: pl.DataFrame, name: str, flags: np.ndarray, given: object) -> str:
    """The value that counted as favourable, as the table spells it."""
    if flags.any():
        return _name(tables.texts(table, name)[int(flags.argmax())])
    return "(no row has it)" if given is None else _name(cells.text_of(given))


def _take_job_categories(upload: Upload, name: str | None) -> tuple[str, ...]:
    """Spellings that differ only in case or spaces are one category, named by the commonest."""
    if name is None:
        return ()
    texts = tables.texts(upload.table, name)
    tables.refuse(texts.is_null(), name, "is blank. Give every row a job category.")
    spellings = [text for text, _ in tables.counted(texts)]
    commonest = {cells.key(text): text for text in reversed(spellings)}
    if len(commonest) > MAX_JOB_CATEGORIES:
        raise InputError(
            f"Column {name!r} has {len(commonest):,} different values, and an audit takes at most "
            f"{MAX_JOB_CATEGORIES} job categories. Group the jobs into categories."
        )
    keys = sorted(commonest)
    places = {text: keys.index(cells.key(text)) for text in spellings}
    upload.job_categories = texts.replace_strict(places, return_dtype=pl.UInt8).to_numpy()
    return tuple(_name(commonest[key]) for key in keys)


def _name(text: str) -> str:
    """The text as one printable line that a report can hold."""
    return " ".join(cells.printable(text).split())[:_MAX_NAME]
