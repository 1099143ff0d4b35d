"""Reading a stored table, part by part, so that its text is never in memory all at once."""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa
from numpy.typing import NDArray

from blindfair.crypto.shares import KEY
from blindfair.documents.terms import Purpose
from blindfair.encoding import Declared, Encoding, profiling
from blindfair.encoding.attributes import revealing
from blindfair.encoding.profile import Profile
from blindfair.encoding.schema import Schema
from blindfair.encoding.table_parts import BLANK_LABEL, declared_in, was_screened
from blindfair.v1.operator_pb2 import TablePart
from blindfair_services.cohorts import table_schemas, table_uploads
from blindfair_services.cohorts.matching import RowNumbers
from blindfair_services.cohorts.shares import Bytes
from blindfair_services.cohorts.store import StoredCohort
from blindfair_services.cohorts.table_parts import TableParts
from blindfair_services.cohorts.table_schemas import PublishedSchema
from blindfair_services.runtime.codes import Refusal
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.schema import data_tables
from blindfair_services.runtime.vault import Key

CERTIFICATION = "certification"  # the one name at the regulator, so a modeler has no choice


@contextmanager
def opened(
    database: Database, cohort: StoredCohort, name: str, purpose: Purpose
) -> Iterator["StoredTable"]:
    """The table as it is now, even if an operator replaces it meanwhile."""
    with database.read() as db:
        same = (data_tables.c.cohort == cohort.id, data_tables.c.name == name)
        row = db.execute(sa.select(data_tables).where(*same)).first()
        stored = TableParts.find(database, cohort.id, row.upload) if row else None
        if row is None or stored is None or table_uploads.PURPOSES[row.kind] != purpose:
            raise Refusal(
                "table",
                f"Cohort {cohort.terms.name} has no table {name[:64]!r} for {purpose}. "
                "Load it with `blindfair load`.",
            )
        yield StoredTable(
            db,
            database.vault.cohort_key(cohort.id),
            cohort,
            stored,
            row.kind,
            row.rows,
            row.complete,
        )


def sizes(database: Database, cohort: bytes) -> dict[str, int]:
    query = sa.select(data_tables.c.name, data_tables.c.rows).where(data_tables.c.cohort == cohort)
    with database.read() as db:
        return {row.name: row.rows for row in db.execute(query)}


class StoredTable:
    def __init__(
        self,
        db: sa.Connection,
        cohort_key: Key,
        cohort: StoredCohort,
        stored: TableParts,
        kind: int,
        rows: int,
        complete: bool,
    ) -> None:
        self._db, self._cohort, self._stored = db, cohort, stored
        self._cohort_key = cohort_key
        self.kind, self.rows, self.complete = kind, rows, complete

    @cached_property
    def subjects(self) -> Bytes:
        return np.frombuffer(b"".join(self._subjects), np.uint8).reshape(-1, KEY)

    @cached_property
    def columns(self) -> list[str]:
        """The feature columns.

        If `load` did not screen them for attributes, that is done here. If it never looked at their
        cells, those without attributes.
        """
        part = self._part(0)
        first = _frame(part)
        categories = {one.name: one.categories for one in self._cohort.terms.attributes}
        withheld = [] if was_screened(part.features) else revealing(first, categories)
        return [name for name in first.columns if name not in withheld]

    @cached_property
    def published(self) -> PublishedSchema:
        """The schema of the regulator's table.

        If none was stored with it, it is measured anew each time.
        """
        found = table_schemas.find(self._db, self._cohort.id, self._cohort_key)
        return found or PublishedSchema(current=self.measure({}))

    @property
    def schema(self) -> Schema:
        return self.published.current

    def measure(self, published: Mapping[str, Profile]) -> Schema:
        sample = self.features(profiling.sample_places(self.rows, len(self.columns)))
        return profiling.schema_of(sample, self.declared, published)

    @property
    def has_labels(self) -> bool:
        return bool(self._part(0).labels)

    def labels(self, places: RowNumbers) -> NDArray[np.bool_]:
        """Whether each label is the favourable one. A blank is not."""
        return self._gather(places, lambda part: np.frombuffer(part.labels, np.uint8) == 1)

    def labelled(self, places: RowNumbers) -> NDArray[np.bool_]:
        """Whether each label is not blank."""
        return self._gather(
            places, lambda part: np.frombuffer(part.labels, np.uint8) != BLANK_LABEL
        )

    @cached_property
    def declared(self) -> Declared:
        """What the operator said about the columns, for `fit_encoding` and `fit_bins`."""
        return declared_in(self._part(0).features)

    def read(
        self, places: RowNumbers, reader: Callable[[pl.DataFrame], NDArray[Any]]
    ) -> NDArray[Any]:
        """`reader` turns each part's features into an array with one entry for each row."""
        return self._gather(places, lambda part: reader(_frame(part)))

    def values(self, places: RowNumbers) -> NDArray[np.float64]:
        return self._gather(places, lambda part: np.frombuffer(part.values, "<f8"))

    def job_categories(self, places: RowNumbers) -> NDArray[np.uint8]:
        """Each row's job category, as an index. They are all 0 if the table has none."""
        if not self._part(0).job_categories:
            return np.zeros(len(places), np.uint8)
        return self._gather(places, lambda part: np.frombuffer(part.job_categories, np.uint8))

    @property
    def about_json(self) -> str:
        return self._part(0).about_json

    def levels(self, places: RowNumbers, encoding: Encoding, *, strict: bool) -> NDArray[np.uint16]:
        return self.read(places, lambda features: encoding.levels(features, strict=strict))

    def features(self, places: RowNumbers) -> pl.DataFrame:
        """The features of the rows at `places`, in the table's order."""
        return pl.concat(
            _frame(part).select(self.columns).filter(targets >= 0)
            for part, targets in self._parts(places)
        ).rechunk()

    def _gather(
        self, places: RowNumbers, read: Callable[[TablePart], NDArray[Any]]
    ) -> NDArray[Any]:
        gathered = np.empty(0)
        for position, (part, targets) in enumerate(self._parts(places)):
            block = read(part)
            if not position:
                gathered = np.empty((len(places), *block.shape[1:]), block.dtype)
            used = targets >= 0
            gathered[targets[used]] = block if used.all() else block[used]
        return gathered

    def _parts(self, places: RowNumbers) -> Iterator[tuple[TablePart, RowNumbers]]:
        """Each part, and where its rows stand in `places` (-1: nowhere)."""
        targets = np.full(self.rows, -1)
        targets[places] = np.arange(len(places))
        for position, subjects in enumerate(self._subjects):
            here, targets = np.split(targets, [len(subjects) // KEY])
            yield self._part(position), here

    @cached_property
    def _subjects(self) -> list[bytes]:
        return self._stored.subjects(self._db)

    def _part(self, position: int) -> TablePart:
        return TablePart.FromString(self._stored.content(self._db, position))


def _frame(part: TablePart) -> pl.DataFrame:
    return pl.read_parquet(io.BytesIO(part.features))
