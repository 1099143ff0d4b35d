"""When each person first answered, and the periods of monitoring. No stored cohort is monitored."""

import sqlalchemy as sa
from alembic import op

revision = "party_0022"
down_revision = "party_0021"


def upgrade() -> None:
    op.add_column("shares", sa.Column("first_answered", sa.BigInteger))
    known = sa.text("first_answered IS NOT NULL")
    op.create_index(
        "first_answers",
        "shares",
        ["cohort", "first_answered"],
        sqlite_where=known,
        postgresql_where=known,
    )
    op.create_table(
        "monitored_periods",
        sa.Column("cohort", sa.LargeBinary, primary_key=True),
        sa.Column("monitored", sa.Text, primary_key=True),
        sa.Column("since", sa.BigInteger, primary_key=True),
        sa.Column("until", sa.BigInteger, nullable=False),
        sa.Column("audit_at", sa.BigInteger, nullable=False),
        sa.Column("job", sa.Text, nullable=False),
        sa.Column("report", sa.Text),
        sa.Column("lost", sa.BigInteger),
        sa.Column("empty", sa.Boolean, nullable=False),
    )
