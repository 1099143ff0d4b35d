"""Rations and suspensions of challenges. Claims are kept as keyed digests, with their cohort."""

import json
from collections import Counter

import sqlalchemy as sa
from alembic import op

revision = "party_0004"
down_revision = "party_0003"


def upgrade() -> None:
    counts = op.create_table(
        "claim_counts",
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("answered", sa.BigInteger, nullable=False),
        sa.Column("by_operator", sa.BigInteger, nullable=False),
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
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("reason", sa.Text, nullable=False),
    )
    # Anyone could search the plain hashes in `claims`. Only their number is needed.
    by_certificate = sa.text(
        "SELECT document, (SELECT COUNT(*) FROM claims WHERE certificate = id) FROM certificates"
    )
    answered: Counter[str] = Counter()
    for document, count in op.get_bind().execute(by_certificate):
        answered[json.loads(document)["model_signature"]] += count
    rows = [
        {"model": m, "answered": n, "by_operator": 0, "refused": 0, "approved": 0}
        for m, n in answered.items()
    ]
    op.bulk_insert(counts, rows)
    op.drop_table("claims")
