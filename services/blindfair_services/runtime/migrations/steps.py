"""Steps that the parties' and the coordinator's migrations have in common."""

import sqlalchemy as sa
from alembic import op


def create_modelers() -> None:
    op.create_table(
        "modelers",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("root", sa.LargeBinary, nullable=False),
        sa.Column("address", sa.Text),
        sa.Column("removed", sa.Boolean, nullable=False),
    )


def add_modeler_column(table: str, *, in_primary_key: bool = False) -> None:
    """Rows that are already there belong to the one modeler of earlier releases."""
    column = sa.Column("modeler", sa.Text, nullable=False, server_default="modeler")
    op.add_column(table, column)
    if not in_primary_key:
        return
    key = sa.inspect(op.get_bind()).get_pk_constraint(table)
    name = key["name"] or f"{table}_pkey"  # SQLite's has none until the convention gives it one
    with op.batch_alter_table(table, naming_convention={"pk": "%(table_name)s_pkey"}) as change:
        change.drop_constraint(name, type_="primary")
        change.create_primary_key(name, ["modeler", *key["constrained_columns"]])
