"""The modeler's log of signed decisions, and what binds audits to it."""

import sqlalchemy as sa
from alembic import op

revision = "party_0006"
down_revision = "party_0005"


def upgrade() -> None:
    op.create_table(
        "decision_batches",
        sa.Column("cohort", sa.LargeBinary, primary_key=True),
        sa.Column("source", sa.Text, primary_key=True),
        sa.Column("id", sa.BigInteger, primary_key=True),
        sa.Column("job_category", sa.Text, nullable=False),
        sa.Column("dates", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "decisions",
        sa.Column("cohort", sa.LargeBinary, primary_key=True),
        sa.Column("subject", sa.LargeBinary, primary_key=True),
        sa.Column("box", sa.LargeBinary, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "bound_audits",
        sa.Column("cohort", sa.LargeBinary, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("source", sa.Text, nullable=False, index=True),
        sa.Column("terms", sa.Text, nullable=False),
    )
    op.create_table(
        "audit_bindings",
        sa.Column("cohort", sa.LargeBinary, primary_key=True),
        sa.Column("subject", sa.LargeBinary, primary_key=True),
        sa.Column("audit", sa.Text, primary_key=True),
        sa.Column("box", sa.LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
