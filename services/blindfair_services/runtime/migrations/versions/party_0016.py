"""Many modelers: who they are, and whose each row is."""

from alembic import op

from blindfair_services.runtime.migrations.steps import add_modeler_column, create_modelers

revision = "party_0016"
down_revision = "party_0015"


def upgrade() -> None:
    create_modelers()
    for table in ("cohorts", "certificates", "outbox", "events", "cases", "suspensions"):
        add_modeler_column(table)
    for table in ("jobs", "awaited_results", "rulings", "challenge_suspensions"):
        add_modeler_column(table, in_primary_key=True)
    op.drop_index("ix_outbox_stamp", "outbox")
    op.create_index("outbox_by_modeler", "outbox", ["modeler", "stamp"])
    op.create_index("ix_certificates_digest", "certificates", ["digest"])
    op.create_index("certificates_by_kind", "certificates", ["modeler", "decision", "valid_from"])
