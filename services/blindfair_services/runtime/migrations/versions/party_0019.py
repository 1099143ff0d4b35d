"""The idempotency keys of the HTTP API."""

import sqlalchemy as sa
from alembic import op

revision = "party_0019"
down_revision = "party_0018"


def upgrade() -> None:
    op.create_table(
        "idempotency_keys",
        sa.Column("key", sa.LargeBinary, primary_key=True),
        sa.Column("request", sa.LargeBinary, nullable=False),
        sa.Column("date", sa.BigInteger, nullable=False, index=True),
        sa.Column("certificate", sa.Text, nullable=False),
        sqlite_with_rowid=False,
    )
