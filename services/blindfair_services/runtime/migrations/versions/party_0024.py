"""Spot checks of monitoring: their ration, the unanswered ones, and the failed ones."""

import sqlalchemy as sa
from alembic import op

revision = "party_0024"
down_revision = "party_0023"


def upgrade() -> None:
    op.create_table(
        "rationed_questions",
        sa.Column("cohort", sa.LargeBinary, primary_key=True),
        sa.Column("person", sa.LargeBinary, primary_key=True),
        sa.Column("month", sa.Integer, nullable=False),
        sa.Column("by_operator", sa.Boolean, nullable=False),
    )
    op.create_table(
        "open_questions",
        sa.Column("cohort", sa.LargeBinary, primary_key=True),
        sa.Column("subject", sa.LargeBinary, primary_key=True),
        sa.Column("audit", sa.Text, primary_key=True),
        sa.Column("asked", sa.BigInteger, nullable=False),
        sa.Column("due", sa.BigInteger, nullable=False),
        sa.Column("retry_at", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "miscounts",
        sa.Column("id", sa.LargeBinary, primary_key=True),
        sa.Column("cohort", sa.LargeBinary, nullable=False),
        sa.Column("report", sa.Text, nullable=False),
        sa.Column("result", sa.Text, nullable=False),
        sa.Column("found", sa.BigInteger, nullable=False),
    )
