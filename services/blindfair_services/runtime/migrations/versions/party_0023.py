"""Audit reports that the regulator has published."""

import sqlalchemy as sa
from alembic import op

revision = "party_0023"
down_revision = "party_0022"


def upgrade() -> None:
    op.create_table(
        "published_reports",
        sa.Column("modeler", sa.Text, primary_key=True, nullable=False, server_default="modeler"),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("published", sa.BigInteger, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
    )
