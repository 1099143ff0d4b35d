"""An index of withdrawals, which each party reads for the other at every start."""

import sqlalchemy as sa
from alembic import op

revision = "party_0010"
down_revision = "party_0009"


def upgrade() -> None:
    columns, only = ["cohort", "withdrawn_at", "withdrawal"], sa.text("withdrawal IS NOT NULL")
    op.create_index("withdrawals", "shares", columns, sqlite_where=only, postgresql_where=only)
