"""The schemas of the regulator's tables. A table stored before gets one when it is first read."""

import sqlalchemy as sa
from alembic import op

revision = "party_0005"
down_revision = "party_0004"


def upgrade() -> None:
    op.create_table(
        "table_schemas",
        sa.Column("cohort", sa.LargeBinary(), nullable=False),
        sa.Column("document", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("cohort"),
    )
