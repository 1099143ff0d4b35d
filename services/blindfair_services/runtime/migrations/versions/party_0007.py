"""Links that went out by email."""

import sqlalchemy as sa
from alembic import op

revision = "party_0007"
down_revision = "party_0006"


def upgrade() -> None:
    op.create_table(
        "mailings",
        sa.Column("cohort", sa.LargeBinary, primary_key=True),
        sa.Column("item", sa.LargeBinary, primary_key=True),
        sa.Column("sent", sa.Boolean, nullable=False),
    )
