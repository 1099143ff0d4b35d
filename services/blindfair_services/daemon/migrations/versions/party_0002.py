"""Nothing yet."""

revision = "party_0002"
down_revision = "party_0001"


def upgrade() -> None:
    pass
