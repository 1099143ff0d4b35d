"""The regulator's cases: challenges in which something did not match, or is unanswered."""

import sqlalchemy as sa
from alembic import op

revision = "party_0014"
down_revision = "party_0013"


def upgrade() -> None:
    op.create_table(
        "cases",
        sa.Column("id", sa.LargeBinary, primary_key=True),
        sa.Column("cohort", sa.LargeBinary, nullable=False),
        sa.Column("subject", sa.LargeBinary, nullable=False),
        sa.Column("opened", sa.BigInteger, nullable=False),
        sa.Column("retry_at", sa.BigInteger, index=True),
        sa.Column("box", sa.LargeBinary, nullable=False),
    )
    op.create_index("cases_by_person", "cases", ["cohort", "subject"])
