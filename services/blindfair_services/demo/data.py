"""A table split into people who take part in training, others to certify on, and later ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

import blindfair
from blindfair import Attribute, InputError, cells, tables
from blindfair.documents.terms import MAX_CATEGORIES, UNDISCLOSED
from blindfair.encoding import check_features

DEFAULT_ROWS = 16_384
ADULT = Path(blindfair.__file__).parent / "data" / "adult.csv.gz"
ADULT_CREDIT = "Adult census data, by Barry Becker and Ronny Kohavi (UCI, CC BY 4.0)"
_SEED = 0
_MONITORED_ROWS = 2000


@dataclass(frozen=True)
class DataSource:
    path: Path
    id: str | None
    label: str
    positive: str
    sensitive: Sequence[str]
    ignore: Sequence[str]


@dataclass(frozen=True, repr=False)
class People:
    ids: list[str]
    features: pl.DataFrame
    labels: NDArray[np.bool_]
    answers: pl.DataFrame  # what only the people themselves know

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: NDArray[np.int64]) -> "People":
        ids = [self.ids[row] for row in rows.tolist()]
        return People(ids, self.features[rows], self.labels[rows], self.answers[rows])

    def spare_name(self, name: str) -> str:
        """A column name that no feature has."""
        while cells.key(name) in map(cells.key, self.features.columns):
            name += "_"
        return name

    def named_features(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(tables.column(self.features, name).name for name in names)

    def lowest_ratio(self, decisions: NDArray[np.bool_], min_group: int) -> float | None:
        """The true p%. Neither party can compute this; the demo can, as it plays the users."""
        ratios = []
        for answers in self.answers:
            groups = [
                (answers == group).fill_null(False) for group in answers.drop_nulls().unique()
            ]
            rates = [
                decisions[group.to_numpy()].mean() for group in groups if group.sum() >= min_group
            ]
            if len(rates) > 1 and max(rates):
                ratios.append(100 * float(min(rates) / max(rates)))
        return min(ratios, default=None)


@dataclass(frozen=True, repr=False)
class DataSplit:
    title: str
    attributes: list[Attribute]
    training: People
    certification: People
    monitoring: People
    reused: bool  # too few rows were left, so `monitoring` has certification rows under new ids


def adult(
    id: str | None, label: str | None, positive: str | None, sensitive: list[str], ignore: list[str]
) -> DataSource:
    """Adult as in Zafar et al. (2017): race, sex and the sampling weight are never features."""
    never = ["id", "race", "sex", "fnlwgt"]
    return DataSource(
        ADULT,
        id or "id",
        label or "income",
        positive or ">50K",
        sensitive or ["sex"],
        never + ignore,
    )


def split(source: DataSource, rows: int | None, table: pl.DataFrame | None = None) -> DataSplit:
    """`table` is the source's file, if it has been read already."""
    table = tables.read_table(source.path) if table is None else table
    roles = [source.label, *source.sensitive, *([source.id] if source.id else [])]
    taken = [tables.column(table, name).name for name in roles]
    if len(set(taken)) < len(taken):
        raise InputError("Name different columns as the id, the label and each attribute.")
    taken += [tables.column(table, name).name for name in source.ignore]
    if not (features := [table[name] for name in table.columns if name not in taken]):
        raise InputError("No column is left to be a feature. Ignore fewer of them.")
    answers = [_answers(table, name) for name in source.sensitive]
    everyone = People(
        tables.subject_ids(table, source.id),
        pl.DataFrame(features),
        tables.labels(table, source.label, source.positive),
        pl.DataFrame(answers),
    )
    check_features(everyone.features)
    rows = min(len(everyone) // 2, DEFAULT_ROWS) if rows is None else rows
    if not 1 <= rows < len(everyone):
        raise InputError(
            f"The table has {len(everyone):,} rows, and needs some to train on and others to "
            "certify on. Give fewer --rows, or a larger table."
        )
    order = np.random.RandomState(_SEED).permutation(len(everyone))  # its stream never changes
    certification, later = order[rows : 2 * rows], order[2 * rows :]
    wanted = min(len(certification), _MONITORED_ROWS)
    reused = len(later) < wanted
    applicants = everyone[(certification if reused else later)[:wanted]]
    return DataSplit(
        ADULT_CREDIT if source.path == ADULT else source.path.name,
        [Attribute(name=one.name, categories=sorted(one.drop_nulls().unique())) for one in answers],
        everyone[order[:rows]],
        everyone[certification],
        replace(applicants, ids=[f"applicant-{row}" for row in range(wanted)]),
        reused,
    )


def _answers(table: pl.DataFrame, name: str) -> pl.Series:
    """An attribute's column, in each category's commonest spelling and null if undisclosed."""
    typed = tables.texts(table, name)
    usual: dict[str, str | None] = {UNDISCLOSED: None}
    spellings = {text: usual.setdefault(cells.key(text), text) for text, _ in tables.counted(typed)}
    if not 2 <= len(usual) - 1 <= MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has {len(usual) - 1:,} categories. "
            f"An attribute needs from 2 to {MAX_CATEGORIES}."
        )
    return typed.replace(spellings)
