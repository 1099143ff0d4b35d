"""Every database names the party that owns it."""

import sqlalchemy as sa
from alembic import op

revision = "base_0001"
down_revision = None


def upgrade() -> None:
    op.create_table("owner", sa.Column("fingerprint", sa.Text, primary_key=True))
