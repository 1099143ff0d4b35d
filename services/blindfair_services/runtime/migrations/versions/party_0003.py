"""Operators' rulings, and whether collection had ended when a table was loaded."""

import sqlalchemy as sa
from alembic import op

revision = "party_0003"
down_revision = "party_0002"


def upgrade() -> None:
    op.create_table(
        "rulings",
        sa.Column("action", sa.Text, primary_key=True),
        sa.Column("matter", sa.Text, primary_key=True),
        sa.Column("document", sa.Text, nullable=False),
    )
    # A stored table counts as loaded now.
    op.execute(
        "UPDATE data_tables SET complete = TRUE WHERE name = 'certification' AND \"rows\" < 2 * ("
        "SELECT count(*) FROM shares WHERE shares.cohort = data_tables.cohort "
        "AND shares.record IS NOT NULL)"
    )
