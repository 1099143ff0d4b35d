"""The coordinator's first schema."""

import sqlalchemy as sa
from alembic import op

revision = "coordinator_0001"
down_revision = "base_0001"
branch_labels = ("coordinator",)


def upgrade() -> None:
    op.create_table(
        "runs",
        sa.Column("job", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("created", sa.BigInteger, nullable=False),
        sa.Column("round", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
    )
