"""Checking and storing a table that an operator sends in parts."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl
import sqlalchemy as sa
from numpy.typing import NDArray

from blindfair import cells, tables
from blindfair.crypto.shares import KEY
from blindfair.documents.terms import Purpose
from blindfair.encoding.table_parts import BLANK_LABEL, declared_in
from blindfair.errors import InputError
from blindfair.tables.limits import MAX_COLUMNS, MAX_ROWS
from blindfair.tables.reader import check_text
from blindfair.v1 import operator_pb2 as pb
from blindfair_services.cohorts.store import StoredCohort
from blindfair_services.cohorts.table_parts import TableParts, erase, finish
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.schema import data_tables

MAX_PART_CELLS = 1 << 22
MAX_ABOUT = 1 << 20  # characters; it may name every column that was left out
PURPOSES: dict[int, Purpose] = {
    pb.TABLE_KIND_TRAINING: "training",
    pb.TABLE_KIND_CERTIFICATION: "certification",
    pb.TABLE_KIND_DECISIONS: "audit",
    pb.TABLE_KIND_SCORES: "audit",
    pb.TABLE_KIND_AMOUNTS: "audit",
}
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


def store(
    database: Database, cohort: StoredCohort, header: pb.TableHeader, parts: Iterator[pb.TablePart]
) -> tuple[TableParts, NDArray[np.uint8]]:
    """Store the parts under a fresh key, unused until `publish`. Returns them and the subjects."""
    if not _NAME.fullmatch(header.name):
        raise InputError("Name a table with up to 64 letters, digits and . _ -")
    if not 1 <= header.rows <= MAX_ROWS:
        raise InputError(f"A table needs from 1 to {MAX_ROWS:,} rows.")
    stored, subjects, shapes = TableParts.create(database, cohort.id), bytearray(), set()
    ids_may_repeat = False
    with discarded_on_error(database, cohort.id, stored.upload):
        for position, part in enumerate(parts):
            subjects += part.subjects
            if len(subjects) > header.rows * KEY:
                break
            shapes.add(_check_part(cohort, header.kind, part))
            if len(shapes) > 1:
                raise InputError("The table's parts differ in their columns.")
            ids_may_repeat = bool(part.job_categories)
            handles = part.subjects
            part.ClearField("subjects")
            with database.write() as db:
                stored.put(db, position, handles, part.SerializeToString())
        if len(subjects) != header.rows * KEY:
            raise InputError("The table does not have the rows that its header announced.")
        in_order = np.sort(np.frombuffer(subjects, f"S{KEY}"))
        if not ids_may_repeat and (in_order[1:] == in_order[:-1]).any():
            raise InputError("The table has a duplicate id. Keep one row for each person.")
    return stored, np.frombuffer(subjects, np.uint8).reshape(-1, KEY)


@contextmanager
def discarded_on_error(database: Database, cohort: bytes, upload: bytes) -> Iterator[None]:
    try:
        yield
    except Exception:
        with database.write() as db:
            # A write can fail after it has committed, and then this is the table in use.
            if finish(db, upload):
                erase(database, db, cohort, upload)
        raise


def publish(
    database: Database, db: sa.Connection, cohort: bytes, header: pb.TableHeader, upload: bytes
) -> None:
    delete(database, db, cohort, header.name)
    finish(db, upload)
    row = {"cohort": cohort, "name": header.name, "kind": header.kind, "rows": header.rows}
    db.execute(sa.insert(data_tables), row | {"upload": upload, "complete": header.complete})


def delete(database: Database, db: sa.Connection, cohort: bytes, name: str) -> bool:
    """Erase a table. Returns False if there is no such table."""
    same = (data_tables.c.cohort == cohort, data_tables.c.name == name)
    upload = db.scalar(sa.delete(data_tables).where(*same).returning(data_tables.c.upload))
    if upload is not None:
        erase(database, db, cohort, upload)
    return upload is not None


def _check_part(cohort: StoredCohort, kind: int, part: pb.TablePart) -> tuple[object, ...]:
    """Returns what all parts must have in common."""
    rows, spare = divmod(len(part.subjects), KEY)
    has_values = PURPOSES[kind] == "audit"
    label_sizes = (rows,) if kind == pb.TABLE_KIND_TRAINING else (0, rows)
    if (
        spare
        or not rows
        or len(part.values) != 8 * rows * has_values
        or len(part.labels) not in label_sizes
        or bool(part.features) == has_values
        or len(part.job_categories) not in ((0, rows) if has_values else (0,))
        or len(part.about_json) > MAX_ABOUT
    ):
        raise InputError("A part of the table does not have the fields that its kind needs.")
    allowed = {0, 1} if kind == pb.TABLE_KIND_TRAINING else {0, 1, BLANK_LABEL}
    if not set(part.labels) <= allowed:
        raise InputError("A label must be 0 or 1, or 2 for a blank outside training.")
    values = np.frombuffer(part.values, "<f8")
    if not np.isfinite(values).all():
        raise InputError("A score or amount is NaN or infinite. Give a finite number.")
    if kind == pb.TABLE_KIND_DECISIONS and not np.isin(values, (0, 1)).all():
        raise InputError("A decision must be 0 or 1. Load other numbers as scores.")
    if has_values:
        return bool(part.labels), bool(part.job_categories)
    return (bool(part.labels), *_check_features(cohort, part.features, rows).schema.items())


def _check_features(cohort: StoredCohort, content: bytes, rows: int) -> pl.DataFrame:
    try:
        declared_in(content)
        scan = pl.scan_parquet(io.BytesIO(content))
        columns = scan.collect_schema()
        if len(columns) > MAX_COLUMNS or rows * len(columns) > MAX_PART_CELLS:
            raise InputError(
                f"A table may have {MAX_COLUMNS:,} columns, and a part {MAX_PART_CELLS:,} cells."
            )
        features = scan.head(rows + 1).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise InputError("A part's features are not a Parquet file.") from None
    if features.height != rows:
        raise InputError("A part needs one row of features for each subject.")
    if not all(t in (pl.String, pl.Float64) or t.is_integer() for t in features.dtypes):
        raise InputError("A feature must be text, an integer or a double.")
    check_text(features)
    for attribute in cohort.terms.attributes:
        if cells.key(attribute.name) in map(cells.key, features.columns):
            raise InputError(f"No daemon may see the attribute {attribute.name!r}. Leave it out.")
    # Whether a column of text is one of numbers depends on the whole table, which the SDK checks.
    for series in features:
        if series.dtype == pl.Float64:
            faulty = tables.parse_numbers(features, series.name)[1]
            tables.refuse_faulty(features, series.name, faulty)
    return features
