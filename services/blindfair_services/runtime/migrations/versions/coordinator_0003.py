"""Many modelers: who they are, and whose each job is."""

from blindfair_services.runtime.migrations.steps import add_modeler_column, create_modelers

revision = "coordinator_0003"
down_revision = "coordinator_0002"


def upgrade() -> None:
    create_modelers()
    add_modeler_column("runs", in_primary_key=True)
