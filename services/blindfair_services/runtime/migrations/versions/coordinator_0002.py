"""A count of writes, by which a home recognises its database."""

import sqlalchemy as sa
from alembic import op

revision = "coordinator_0002"
down_revision = "coordinator_0001"


def upgrade() -> None:
    op.create_table(
        "write_counts",
        sa.Column("start", sa.LargeBinary, primary_key=True),
        sa.Column("writes", sa.BigInteger, nullable=False),
    )
