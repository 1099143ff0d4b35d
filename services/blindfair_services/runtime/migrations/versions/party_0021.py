"""Held certificates, and activations that wait for the regulator's answer."""

import sqlalchemy as sa
from alembic import op

revision = "party_0021"
down_revision = "party_0020"


def upgrade() -> None:
    held = sa.Column("held", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("certificates", held)
    op.create_table(
        "activations",
        sa.Column("certificate", sa.Text, primary_key=True),
        sa.Column("decision", sa.Text, nullable=False),
    )
