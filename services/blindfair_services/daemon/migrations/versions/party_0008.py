"""Nothing yet."""

revision = "party_0008"
down_revision = "party_0007"


def upgrade() -> None:
    pass
