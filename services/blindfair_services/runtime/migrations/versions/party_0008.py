"""Shares, cohorts' secrets and tables are sealed under keys in the home's vault."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from alembic import context, op

from blindfair.v1.peer_pb2 import Delivery
from blindfair_services.runtime.vault import COHORT_KEY, Vault

revision = "party_0008"
down_revision = "party_0007"

_PAGE_ROWS = 8192


def upgrade() -> None:
    db, vault = op.get_bind(), context.config.attributes["vault"]
    op.create_table(
        "doomed_keys",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("cohort", sa.LargeBinary, nullable=False),
        sa.Column("name", sa.Text),
        sa.Column("slot", sa.BigInteger),
    )
    shares = op.create_table(
        "sealed_shares",
        sa.Column("cohort", sa.LargeBinary, primary_key=True),
        sa.Column("person", sa.LargeBinary, primary_key=True),
        sa.Column("stamp", sa.BigInteger, nullable=False),
        sa.Column("purposes", sa.Integer, nullable=False),
        sa.Column("slot", sa.BigInteger),
        sa.Column("notice", sa.Text),
        sa.Column("withdrawal", sa.LargeBinary),
        sa.Column("withdrawn_at", sa.BigInteger),
        sa.Column("box", sa.LargeBinary),
        sqlite_with_rowid=False,
    )
    outbox = op.create_table(
        "sealed_outbox",
        sa.Column("cohort", sa.LargeBinary, primary_key=True),
        sa.Column("item", sa.LargeBinary, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("stamp", sa.BigInteger, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    cohorts = db.execute(sa.text("SELECT id, state, secret FROM cohorts")).all()
    for cohort, state, secret in cohorts:
        if state != "expired":
            # A modeler now draws its key when the proposal arrives.
            sealed = vault.create(cohort, COHORT_KEY).seal(secret or os.urandom(32), b"secret")
            _run(db, "UPDATE cohorts SET secret = :sealed WHERE id = :id", sealed=sealed, id=cohort)
            _seal_shares(db, vault, cohort, shares)
            _seal_outbox(db, vault, cohort, outbox)
    _run(
        db,
        "INSERT INTO sealed_outbox SELECT cohort, item, 'document', stamp, delivery FROM outbox "
        "WHERE length(cohort) = 0",
    )
    _seal_tables(db, vault)
    for name in ("shares", "outbox"):
        op.drop_table(name)
        op.rename_table(f"sealed_{name}", name)
    op.create_index("ix_outbox_stamp", "outbox", ["stamp"])
    if db.dialect.name == "postgresql":
        # This writes new files that hold only the sealed rows, and drops the old statistics.
        rewrite = "ALTER {0} TYPE bytea USING {0} || ''::bytea".format
        op.execute(f"ALTER TABLE cohorts {rewrite('secret')}")
        op.execute(f"ALTER TABLE table_parts {rewrite('subjects')}, {rewrite('part')}")
    if cohorts:
        op.execute("INSERT INTO unscrubbed DEFAULT VALUES")


def _seal_shares(db: sa.Connection, vault: Vault, cohort: bytes, target: sa.Table) -> None:
    key, people = vault.cohort_key(cohort), vault.people(cohort)
    for rows in _pages(db, "shares", "subject", cohort):
        slots = people.allocate(len(rows))
        boxes = people.seal_each(slots, [row.record or b"" for row in rows])
        sealed = [
            {"cohort": cohort, "person": row.subject[:1] + key.blind(row.subject)}
            | {"stamp": row.stamp, "purposes": row.purposes, "notice": row.notice}
            | {"withdrawn_at": row.stamp if row.withdrawal else None}
            | {"withdrawal": row.withdrawal, "slot": slot, "box": box if row.record else None}
            for row, slot, box in zip(rows, slots.tolist(), boxes, strict=True)
        ]
        db.execute(sa.insert(target), sealed)


def _seal_outbox(db: sa.Connection, vault: Vault, cohort: bytes, target: sa.Table) -> None:
    key, people = vault.cohort_key(cohort), vault.people(cohort)
    slot_of = "SELECT slot FROM sealed_shares WHERE cohort = :cohort AND person = :person"
    for rows in _pages(db, "outbox", "item", cohort):
        sealed = []
        for row in rows:
            update, item = Delivery.FromString(row.delivery).share, key.blind(row.item)
            kind, content = "withdrawal", update.withdrawal
            if update.HasField("sealed_share"):
                slot = _run(db, slot_of, cohort=cohort, person=row.item[:1] + item).scalar_one()
                kind, content = "share", people.seal_one(slot, update.sealed_share)
            place = {"cohort": cohort, "item": item, "kind": kind}
            sealed.append(place | {"stamp": row.stamp, "content": content})
        db.execute(sa.insert(target), sealed)


def _seal_tables(db: sa.Connection, vault: Vault) -> None:
    _run(db, "DELETE FROM table_parts WHERE upload NOT IN (SELECT upload FROM data_tables)")
    parts = "SELECT cohort, upload, position FROM table_parts JOIN data_tables USING (upload)"
    where = "WHERE upload = :upload AND position = :position"
    for cohort, upload, position in _run(db, parts).all():
        key = vault.create(cohort, f"table-{upload.hex()}")
        here = {"upload": upload, "position": position}
        subjects, part = _run(db, f"SELECT subjects, part FROM table_parts {where}", **here).one()
        _run(
            db,
            f"UPDATE table_parts SET subjects = :subjects, part = :part {where}",
            subjects=key.seal(subjects, b"subjects %d" % position),
            part=key.seal(part, b"content %d" % position),
            **here,
        )


def _pages(db: sa.Connection, table: str, order: str, cohort: bytes) -> Iterator[Sequence[Any]]:
    query = f"SELECT * FROM {table} WHERE cohort = :cohort AND {order} > :last ORDER BY {order}"
    last = b""
    while rows := _run(db, f"{query} LIMIT {_PAGE_ROWS}", cohort=cohort, last=last).all():
        yield rows
        last = getattr(rows[-1], order)


def _run(db: sa.Connection, sql: str, **values: object) -> sa.CursorResult[*tuple[Any, ...]]:
    return db.execute(sa.text(sql), values)
