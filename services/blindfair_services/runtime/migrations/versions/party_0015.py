"""How a cohort's answers came. For the cohorts that are already stored, nobody knows."""

import sqlalchemy as sa
from alembic import op

revision = "party_0015"
down_revision = "party_0014"


def upgrade() -> None:
    op.add_column("cohorts", sa.Column("answers_from", sa.Text))
