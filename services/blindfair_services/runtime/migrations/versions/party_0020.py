"""Links that replace earlier ones, and the modeler's keys for hand-off tickets."""

import sqlalchemy as sa
from alembic import op

revision = "party_0020"
down_revision = "party_0019"


def upgrade() -> None:
    op.create_table(
        "link_records",
        sa.Column("cohort", sa.LargeBinary, primary_key=True),
        sa.Column("subject", sa.LargeBinary, primary_key=True),
        sa.Column("rank", sa.BigInteger, nullable=False),
        sa.Column("token_hash", sa.LargeBinary, nullable=False),
        sa.Column("mac", sa.LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "ticket_keys",
        sa.Column("cohort", sa.LargeBinary, primary_key=True),
        sa.Column("box", sa.LargeBinary, nullable=False),
    )
