"""Nothing yet."""

revision = "party_0006"
down_revision = "party_0005"


def upgrade() -> None:
    pass
