"""Rations and suspensions of challenges. Claims are kept as keyed digests, with their cohort."""

import sqlalchemy as sa
from alembic import op

revision = "party_0004"
down_revision = "party_0003"


def upgrade() -> None:
    op.create_table(
        "claim_counts",
        sa.Column("certificate", sa.Text, primary_key=True),
        sa.Column("answered", sa.BigInteger, nullable=False),
        sa.Column("refused", sa.BigInteger, nullable=False),
        sa.Column("approved", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "claim_digests",
        sa.Column("person", sa.LargeBinary, primary_key=True),
        sa.Column("question", sa.LargeBinary, primary_key=True),
        sa.Column("cohort", sa.LargeBinary, nullable=False),
        sa.Column("counted", sa.Boolean, nullable=False),
    )
    op.create_table(
        "verified_decisions",
        sa.Column("question", sa.LargeBinary, primary_key=True),
        sa.Column("cohort", sa.LargeBinary, nullable=False),
        sa.Column("decision", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "challenge_suspensions",
        sa.Column("certificate", sa.Text, primary_key=True),
        sa.Column("reason", sa.Text, nullable=False),
    )
    # Anyone could search the plain hashes in `claims`. Only their number is needed.
    op.execute(
        "INSERT INTO claim_counts (certificate, answered, refused, approved) "
        "SELECT certificate, COUNT(*), 0, 0 FROM claims GROUP BY certificate"
    )
    op.drop_table("claims")
