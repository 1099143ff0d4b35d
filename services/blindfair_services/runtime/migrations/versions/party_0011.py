"""A count of writes, a list of unfinished uploads, and job categories' names sealed."""

import json
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import context, op

from blindfair_services.runtime import disk
from blindfair_services.runtime.vault import COHORT_KEY, Key, Vault

revision = "party_0011"
down_revision = "party_0010"

_PAGE_ROWS = 2000
Row = dict[str, Any]


def upgrade() -> None:
    db, vault = op.get_bind(), context.config.attributes["vault"]
    op.create_table(
        "write_counts",
        sa.Column("start", sa.LargeBinary, primary_key=True),
        sa.Column("writes", sa.BigInteger, nullable=False),
    )
    _list_unfinished_uploads(db, vault)
    batches = op.create_table(
        "sealed_decision_batches",
        sa.Column("cohort", sa.LargeBinary, primary_key=True),
        sa.Column("source", sa.Text, primary_key=True),
        sa.Column("id", sa.BigInteger, primary_key=True),
        sa.Column("job_category", sa.LargeBinary, nullable=False),
        sa.Column("dates", sa.LargeBinary, nullable=False),
    )
    _replace(db, vault, batches, _seal_batch)
    audits = op.create_table(
        "sealed_bound_audits",
        sa.Column("cohort", sa.LargeBinary, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("terms", sa.Text, nullable=False),
        sa.Column("job_categories", sa.LargeBinary, nullable=False),
    )
    _replace(db, vault, audits, _seal_audit)
    op.create_index("ix_bound_audits_source", "bound_audits", ["source"])
    if db.dialect.name == "postgresql":  # whose statistics quote the old tables
        op.execute("INSERT INTO unscrubbed SELECT FROM cohorts LIMIT 1")


def _list_unfinished_uploads(db: sa.Connection, vault: Vault) -> None:
    unfinished = op.create_table(
        "unfinished_uploads",
        sa.Column("upload", sa.LargeBinary, primary_key=True),
        sa.Column("cohort", sa.LargeBinary, nullable=False),
    )
    cohort_of = {name: cohort for cohort, name in vault.names()}
    begun = "SELECT upload FROM table_parts EXCEPT SELECT upload FROM data_tables"
    for upload in db.scalars(sa.text(begun)).all():
        cohort = cohort_of.get(f"table-{upload.hex()}", b"")
        db.execute(sa.insert(unfinished), {"upload": upload, "cohort": cohort})


def _replace(
    db: sa.Connection, vault: Vault, new: sa.Table, seal: Callable[[Key, Row], Row]
) -> None:
    """Dropping the old table also drops the rows that PostgreSQL kept of expired cohorts."""
    name = new.name.removeprefix("sealed_")
    query = sa.text(f"SELECT * FROM {name}")
    for page in (
        db.execute(query, execution_options={"yield_per": _PAGE_ROWS}).mappings().partitions()
    ):
        sealed = [
            seal(key, dict(row)) for row in page if (key := vault.key(row["cohort"], COHORT_KEY))
        ]
        if len(sealed) < len(page):
            raise disk.mismatch()
        db.execute(sa.insert(new), sealed)
    op.drop_table(name)
    op.rename_table(new.name, name)


def _seal_batch(key: Key, row: Row) -> Row:
    return row | {"job_category": key.seal_name(row["job_category"])}


def _seal_audit(key: Key, row: Row) -> Row:
    terms = json.loads(row["terms"])
    names = key.seal_name(json.dumps(terms["job_categories"]))
    return row | {"terms": json.dumps(terms | {"job_categories": []}), "job_categories": names}
