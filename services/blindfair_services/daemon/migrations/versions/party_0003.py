"""Nothing yet."""

revision = "party_0003"
down_revision = "party_0002"


def upgrade() -> None:
    pass
