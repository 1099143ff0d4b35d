"""Nothing yet."""

revision = "party_0004"
down_revision = "party_0003"


def upgrade() -> None:
    pass
