"""The user's table twice over: as the estimator is given it, and as blindfair reads it."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from blindfair import cells, tables
from blindfair.errors import InputError
from blindfair.importers import frames
from blindfair.importers.forest import SourceForest
from blindfair.importers.learner import Categories, SourceScorer
from blindfair.importers.pipeline import Stated, Statements
from blindfair.importers.source import asking
from blindfair.table_source import TableSource

MIXED_ROWS = 20_000
_SWAPPED = 1 / 3  # the proportion of a mixed row's cells that come from other rows
_HEAD = 256  # rows that show the types which reach the last step
_RARE = 0.001  # of the training rows
_TRUTH = {"true": True, "false": False}


@dataclass(frozen=True)
class Sample:
    given: frames.Frame
    table: pl.DataFrame  # only the columns that the estimator reads

    def mixed(self) -> "Sample":
        """Rows that the estimator was not fitted on, made of the table's own cells."""
        random = np.random.default_rng(0)
        own = random.integers(self.table.height, size=MIXED_ROWS)
        rows = {}
        for name in frames.names(self.given):
            others = random.integers(self.table.height, size=MIXED_ROWS)
            rows[name] = np.where(random.random(MIXED_ROWS) < _SWAPPED, others, own)
        return Sample(
            frames.mix(self.given, list(rows.values())),
            frames.mix(self.table, [rows[name] for name in self.table.columns]),
        )


def prepared(
    table: TableSource,
    fitted: Sequence[str] | None,
    width: int | None,
    learner: SourceScorer,
    steps: Sequence[object] = (),
    transform: Callable[[frames.Frame], object] | None = None,
    *,
    retype: bool = False,
) -> tuple[Sample, Statements, Categories]:
    """The table as the estimator takes it, and what the estimator says about its columns.

    A frame keeps its types, unless `retype` is set. Any other table gets those that are stated.
    """
    whole = _opened(table)
    names = _input_names(whole, fitted, width)
    statements = Statements(steps, names)
    given = _arranged(whole, names, statements.read)
    read = _as_read(given, statements.read)
    categories = learner.find_categories(given) if transform is None else {}
    _note_learner(statements, learner, categories)
    _note_hashed(statements, learner, given, bare=transform is None)
    if isinstance(given, pl.DataFrame) and (retype or not frames.is_frame(table)):
        given = typed(given, statements.columns)
    if transform is not None:
        with asking(given):
            arriving = transform(frames.take(given, np.arange(min(_HEAD, len(given)))))
        categories = learner.find_categories(arriving) if frames.is_frame(arriving) else {}
    if learner.hashed:
        with asking(given):
            whole = frames.as_frame(given if transform is None else transform(given))
        _check_hashed(learner, whole)
    return Sample(given, read), statements, categories


def _note_hashed(
    statements: Statements, learner: SourceScorer, given: frames.Frame, *, bare: bool
) -> None:
    """Record the table's spelling of the categories that a model knows only by their hashes."""
    for feature, name in enumerate(statements.outputs or ()):
        if name is not None and feature in learner.hashed:
            stated = statements.columns[name]
            held = dict.fromkeys(frames.values(given, frames.names(given).index(name)))
            known = (value for value in held if learner.hashed[feature].code(value) >= 0)
            stated.categories = [value for value in known if frames.text(value)]
            if bare:
                stated.blank = ""  # CatBoost takes no NaN for a category


def _check_hashed(learner: SourceScorer, given: frames.Frame) -> None:
    """A category that the table lacks would be decided as one that the model never saw."""
    for feature in sorted(learner.hashed.keys() & set(learner.scorer.features)):
        hashed = learner.hashed[feature]
        held = {hashed.hash(hashed.text(value)) for value in set(frames.values(given, feature))}
        absent = [rows for own, rows in hashed.rows.items() if own not in held]
        counted = sum(rows for rows in hashed.rows.values() if np.isfinite(rows))
        if sum(absent) > _RARE * counted:
            raise InputError(
                f"The model knows categories of {frames.names(given)[feature]!r} that the table "
                "lacks, and CatBoost does not save their names. Give the whole training table, "
                "with the categories and any filler for blanks spelled as they were."
            )


def _note_learner(statements: Statements, learner: SourceScorer, categories: Categories) -> None:
    """What the last step says about the columns that reach it as they are."""
    codes = learner.scorer.codes() if isinstance(learner.scorer, SourceForest) else {}
    for feature, name in enumerate(statements.outputs or ()):
        if name is None:
            continue
        stated = statements.columns[name]
        if feature in categories:
            stated.categories, stated.coded = categories[feature], True
        elif feature in codes and feature not in learner.hashed:
            stated.categories = [*sorted(codes[feature])]
        if not np.isnan(learner.missing):
            stated.codes.append(learner.missing)


def _opened(table: TableSource) -> frames.Frame:
    """The user's own frame, untouched, or else what the one reader makes of the table."""
    frame = table if frames.is_frame(table) else tables.read_table(table)
    if not len(frame):
        raise InputError("The table has no rows. Give the one that the model was fitted on.")
    return frame


def _input_names(frame: frames.Frame, fitted: Sequence[str] | None, width: int | None) -> list[str]:
    """The columns that the estimator takes. Without names, it takes the table's, in order."""
    held = frames.names(frame)
    if fitted:
        # LightGBM writes _ for each space in a name.
        spaced = {name.replace(" ", "_"): name for name in held if " " in name}
        names = [name if name in held else spaced.get(name, name) for name in fitted]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(
                f"The model has two features named {cells.listed(twice[:1])}, so the table cannot "
                "tell them apart. Give each column its own name, and fit the model again."
            )
        return names
    if width not in (None, len(held)):
        raise InputError(
            f"The model was fitted on {width} unnamed columns and the table has {len(held)}. "
            "Give just those columns, in the same order."
        )
    return held


def _arranged(frame: frames.Frame, names: Sequence[str], read: Collection[object]) -> frames.Frame:
    """Just the columns `names`, in that order. One that is not `read` may be absent."""
    held = frames.names(frame)
    if held == list(names):
        return frame
    places = {cells.key(name): at for at, name in enumerate(held)}
    found = {
        name: held.index(name) if name in held else places.get(cells.key(name)) for name in names
    }
    if absent := [name for name, place in found.items() if place is None and name in read]:
        raise InputError(
            f"The table has no column {cells.listed(absent)}, which the model reads. "
            f"Its columns are {cells.listed(held, 40)}."
        )
    return frames.select(frame, found)


def _as_read(frame: frames.Frame, read: Collection[object]) -> pl.DataFrame:
    places = {name: at for at, name in enumerate(frames.names(frame)) if name in read}
    return tables.read_table(frames.select(frame, places))


def typed(table: pl.DataFrame, stated: Mapping[str, Stated]) -> frames.Frame:
    """A table that came without types, such as a file, in the types that the estimator states."""
    said = {name: stated.get(name, Stated()) for name in table.columns}
    return frames.build(
        {name: _typed_column(table, name, said[name]) for name in table.columns},
        {name: own.categories for name, own in said.items() if own.coded},
    )


def _typed_column(table: pl.DataFrame, name: str, stated: Stated) -> frames.Cells:
    numbers, faulty = tables.parse_numbers(table, name)
    if not stated.categories and not faulty.any():
        whole = (numbers == np.trunc(numbers)) & (np.abs(numbers) < 2**53)
        return numbers.astype(np.int64).tolist() if whole.all() else numbers
    texts = tables.texts(table, name).fill_null("").to_list()
    known = [*stated.codes, *stated.categories]
    by_key = {"": stated.blank} | {
        cells.key(spell(value)): value
        for spell in (frames.text_in_32_bits, frames.text)
        for value in known
    }
    by_text = {frames.text(value): value for value in known}
    words = not known or any(isinstance(value, str) for value in stated.categories)

    def value_of(text: str) -> object:
        if text in by_text or cells.key(text) in by_key:
            return by_text.get(text, by_key[cells.key(text)])
        number = None if words else cells.number(text)
        return _TRUTH.get(text.lower(), text) if number is None else number

    values = {text: value_of(text) for text in set(texts)}
    return [values[text] for text in texts]
