"""Suspended cohorts."""

import sqlalchemy as sa
from alembic import op

revision = "party_0002"
down_revision = "party_0001"


def upgrade() -> None:
    op.create_table(
        "suspensions",
        sa.Column("cohort", sa.Text, primary_key=True),
        sa.Column("job", sa.Text, primary_key=True),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("reason", sa.Text),
    )
