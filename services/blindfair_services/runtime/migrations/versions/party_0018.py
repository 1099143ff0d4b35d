"""The regulator's web address, with which the modeler makes the links of receipts."""

import sqlalchemy as sa
from alembic import op

revision = "party_0018"
down_revision = "party_0017"


def upgrade() -> None:
    op.create_table("web_address", sa.Column("url", sa.Text, primary_key=True))
