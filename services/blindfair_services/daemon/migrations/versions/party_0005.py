"""Nothing yet."""

revision = "party_0005"
down_revision = "party_0004"


def upgrade() -> None:
    pass
