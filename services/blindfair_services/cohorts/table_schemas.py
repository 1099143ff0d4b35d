"""The schema of the regulator's table, and what was published about its columns before."""

import sqlalchemy as sa
from pydantic import Field

from blindfair import cells
from blindfair.encoding.profile import Profile
from blindfair.encoding.schema import Schema
from blindfair.errors import InputError
from blindfair.record import Record
from blindfair_services.runtime.schema import ERASED_WITH_COHORT, metadata
from blindfair_services.runtime.vault import Key

MAX_SCHEMA_BYTES = 3 << 20  # it travels in one message, and in certificates
_CONTEXT = b"schema"

table_schemas = sa.Table(
    "table_schemas",
    metadata,
    sa.Column("cohort", sa.LargeBinary, primary_key=True),
    sa.Column("document", sa.LargeBinary, nullable=False),  # sealed under the cohort's key
    info=ERASED_WITH_COHORT,
)


class PublishedSchema(Record):
    """What the modeler may have read.

    It outlives the table, or unloading and loading again would publish a second set of profiles.
    """

    current: Schema
    earlier: dict[str, Profile] = Field(default={}, description="by key, of columns now absent")

    @property
    def profiles(self) -> dict[str, Profile]:
        return self.earlier | {cells.key(name): one for name, one in self.current.columns.items()}

    def followed_by(self, schema: Schema) -> "PublishedSchema":
        absent = {key: one for key, one in self.profiles.items() if not schema.find(key)}
        return PublishedSchema(current=schema, earlier=absent)


def find(db: sa.Connection, cohort: bytes, key: Key) -> PublishedSchema | None:
    query = sa.select(table_schemas.c.document).where(table_schemas.c.cohort == cohort)
    document = db.scalar(query)
    return None if document is None else PublishedSchema.from_json(key.open(document, _CONTEXT))


def put(db: sa.Connection, cohort: bytes, key: Key, published: PublishedSchema) -> None:
    db.execute(sa.delete(table_schemas).where(table_schemas.c.cohort == cohort))
    row = {"cohort": cohort, "document": key.seal(published.model_dump_json().encode(), _CONTEXT)}
    db.execute(sa.insert(table_schemas), row)


def check_size(schema: Schema) -> None:
    if len(schema.model_dump_json().encode()) > MAX_SCHEMA_BYTES:
        raise InputError(
            f"The table's schema would take over {MAX_SCHEMA_BYTES >> 20} MiB. "
            "Ignore the columns that no model reads."
        )
