"""Nothing yet."""

revision = "party_0007"
down_revision = "party_0006"


def upgrade() -> None:
    pass
