"""What the modeler asked of each training."""

import sqlalchemy as sa
from alembic import op

revision = "party_0009"
down_revision = "party_0008"


def upgrade() -> None:
    op.create_table(
        "training_wishes",
        sa.Column("job", sa.Text, primary_key=True),
        sa.Column("wishes", sa.Text, nullable=False),
    )
