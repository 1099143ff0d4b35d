"""An account for each person, and indexes by time for answers and decisions.

Earlier ledger entries name nobody. They count against everyone who has ever answered: a stored time
is that of a person's last change, so it cannot show that they had not answered before.
"""

import struct
from collections import Counter, defaultdict

import sqlalchemy as sa
from alembic import op

revision = "party_0017"
down_revision = "party_0016"

_AUDIT = 4  # its bit among the purposes
_RUNS = [("train", False), ("train", True), ("certify", False), ("audit", False), ("audit", True)]


def upgrade() -> None:
    op.create_table(
        "accounts",
        sa.Column("cohort", sa.LargeBinary, primary_key=True),
        sa.Column("person", sa.LargeBinary, primary_key=True),
        sa.Column("account", sa.LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "ledger_lists",
        sa.Column("cohort", sa.LargeBinary, primary_key=True),
        sa.Column("run", sa.LargeBinary, primary_key=True),
        sa.Column("box", sa.LargeBinary, nullable=False),
    )
    op.add_column("ledger", sa.Column("people", sa.BigInteger))
    op.add_column("ledger", sa.Column("voucher", sa.LargeBinary))
    op.add_column(
        "ledger", sa.Column("exposed", sa.Boolean, nullable=False, server_default=sa.true())
    )
    op.add_column("ledger", sa.Column("repeats", sa.Integer, nullable=False, server_default="0"))
    op.add_column(
        "ledger", sa.Column("unposted", sa.BigInteger, nullable=False, server_default="0")
    )
    _charge_earlier_entries(op.get_bind())

    op.add_column("shares", sa.Column("auditable_since", sa.BigInteger))
    op.execute(f"UPDATE shares SET auditable_since = stamp WHERE purposes & {_AUDIT} != 0")
    held = sa.text("notice IS NOT NULL")
    op.create_index(
        "answers_by_time",
        "shares",
        ["cohort", "stamp", "purposes", "notice"],
        sqlite_where=held,
        postgresql_where=held,
    )
    for table in ("decisions", "decision_batches"):
        op.add_column(table, sa.Column("day", sa.Integer, nullable=False, server_default="0"))
    op.create_index("decisions_by_day", "decisions", ["cohort", "day"])
    op.create_index("batches_by_day", "decision_batches", ["cohort", "source", "day"])


def _charge_earlier_entries(db: sa.Connection) -> None:
    used: defaultdict[bytes, Counter[object]] = defaultdict(Counter)
    unexpired = "cohort IN (SELECT id FROM cohorts WHERE state != 'expired')"
    for row in db.execute(sa.text(f"SELECT * FROM ledger WHERE {unexpired}")):
        trained = row.share if row.kind == "train" else 0
        run = (row.kind, bool(row.exact))
        used[bytes(row.cohort)].update({"spent": row.share, "trained": trained, run: 1})
    everyone = "SELECT cohort, person, :account FROM shares WHERE cohort = :cohort AND stamp > 0"
    for cohort, sums in used.items():
        figures = [min(sums[name], 2**32 - 1) for name in ("spent", "trained", *_RUNS)]
        values = {"cohort": cohort, "account": struct.pack("<7I", *figures), "highest": b""}
        db.execute(sa.text(f"INSERT INTO accounts {everyone}"), values)
        db.execute(sa.text("INSERT INTO accounts VALUES (:cohort, :highest, :account)"), values)
