"""Jobs that wait for the other party's result."""

import sqlalchemy as sa
from alembic import op

revision = "party_0012"
down_revision = "party_0011"


def upgrade() -> None:
    op.create_table(
        "awaited_results",
        sa.Column("job", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("kept", sa.LargeBinary, nullable=False),
    )
