"""The decision log's queue and gaps, and decisions whose receipts may not have arrived."""

import sqlalchemy as sa
from alembic import op

revision = "party_0013"
down_revision = "party_0012"


def upgrade() -> None:
    op.create_table(
        "decision_queue",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("box", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "decision_queue_cursors",
        sa.Column("cohort", sa.LargeBinary, primary_key=True),
        sa.Column("copied", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "undelivered_decisions",
        sa.Column("key", sa.LargeBinary, primary_key=True),
        sa.Column("first_row", sa.BigInteger, primary_key=True),
        sa.Column("stamp", sa.BigInteger, primary_key=True),
        sa.Column("date", sa.BigInteger, nullable=False, index=True),
        sa.Column("digests", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "decision_log_gaps",
        sa.Column("cohort", sa.LargeBinary, primary_key=True),
        sa.Column("until", sa.BigInteger, primary_key=True),
        sa.Column("since", sa.BigInteger, nullable=False),
        sa.Column("closed", sa.Boolean, nullable=False),
    )
