"""What a party stores. Times are microseconds since 1970. A change here needs a migration."""

import sqlalchemy as sa

from blindfair_services.runtime import database, last_write

metadata = sa.MetaData()

# The key of the modeler in a home's trust/modeler.pem. At a modeler's own daemon, the only one.
FIRST_MODELER = "modeler"

# A table's `info`. Its rows are deleted by `cohort` at expiry, and with the second also by
# `subject`, the blinded handle, when that person withdraws.
ERASED_WITH_COHORT = {"erased with": "cohort"}
ERASED_WITH_PERSON = {"erased with": "person"}


def modeler_column(*, primary_key: bool = False) -> sa.Column[str]:
    """The key of the modeler that a row belongs to. A store shows one modeler's rows alone."""
    return sa.Column(
        "modeler", sa.Text, primary_key=primary_key, nullable=False, server_default=FIRST_MODELER
    )


def marked(info: dict[str, str]) -> list[sa.Table]:
    return [table for table in metadata.tables.values() if table.info == info]


cohorts = sa.Table(
    "cohorts",
    metadata,
    sa.Column("id", sa.LargeBinary, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("proposal", sa.Text, nullable=False),
    sa.Column("countersigned", sa.Text),
    sa.Column("secret", sa.LargeBinary),  # sealed: the share key, or the regulator's token key
    sa.Column("answers_from", sa.Text),  # only the regulator sees how they come
    modeler_column(),
)
_ANSWERED = sa.text("notice IS NOT NULL")
_MONITORED = sa.text("first_answered IS NOT NULL")
_WITHDRAWN = sa.text("withdrawal IS NOT NULL")
shares = sa.Table(
    "shares",
    metadata,
    sa.Column("cohort", sa.LargeBinary, primary_key=True),
    sa.Column("person", sa.LargeBinary, primary_key=True),  # see shares.py
    sa.Column("stamp", sa.BigInteger, nullable=False),  # 0: has a key, but never submitted
    sa.Column("purposes", sa.Integer, nullable=False),
    sa.Column("slot", sa.BigInteger),  # of the person's key
    sa.Column("notice", sa.Text),
    sa.Column("withdrawal", sa.LargeBinary),  # the MAC of the latest, kept over a later answer
    sa.Column("withdrawn_at", sa.BigInteger),  # its stamp
    sa.Column("box", sa.LargeBinary),  # the sealed record
    sa.Column("auditable_since", sa.BigInteger),  # the stamp from which audits may count them
    sa.Column("first_answered", sa.BigInteger),  # its stamp, in a monitored cohort
    sa.Index(
        "first_answers",
        *("cohort", "first_answered"),
        sqlite_where=_MONITORED,
        postgresql_where=_MONITORED,
    ),
    sa.Index(
        "answers_by_time",
        *("cohort", "stamp", "purposes", "notice"),
        sqlite_where=_ANSWERED,
        postgresql_where=_ANSWERED,
    ),
    sa.Index(
        "withdrawals",
        *("cohort", "withdrawn_at", "withdrawal"),  # SQLite uses it only if it has all three
        sqlite_where=_WITHDRAWN,
        postgresql_where=_WITHDRAWN,
    ),
    sqlite_with_rowid=False,
    info=ERASED_WITH_COHORT,
)
outbox = sa.Table(
    "outbox",
    metadata,
    sa.Column("cohort", sa.LargeBinary, primary_key=True),  # empty for a document
    sa.Column("item", sa.LargeBinary, primary_key=True),  # a blinded subject, or a document's id
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("stamp", sa.BigInteger, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
    modeler_column(),
    sa.Index("outbox_by_modeler", "modeler", "stamp"),
    info=ERASED_WITH_COHORT,
)
data_tables = sa.Table(
    "data_tables",
    metadata,
    sa.Column("cohort", sa.LargeBinary, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("upload", sa.LargeBinary, nullable=False),
    sa.Column("kind", sa.Integer, nullable=False),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("complete", sa.Boolean, nullable=False),
    info=ERASED_WITH_COHORT,
)
table_parts = sa.Table(
    "table_parts",
    metadata,
    sa.Column("upload", sa.LargeBinary, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("subjects", sa.LargeBinary, nullable=False),
    sa.Column("part", sa.LargeBinary, nullable=False),
)
# Tables that are being loaded. A row that outlives the daemon has the next start erase its parts.
unfinished_uploads = sa.Table(
    "unfinished_uploads",
    metadata,
    sa.Column("upload", sa.LargeBinary, primary_key=True),
    sa.Column("cohort", sa.LargeBinary, nullable=False),
)
ledger = sa.Table(
    "ledger",
    metadata,
    sa.Column("cohort", sa.LargeBinary, primary_key=True),
    sa.Column("run", sa.LargeBinary, primary_key=True),
    sa.Column("job", sa.Text, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("share", sa.BigInteger, nullable=False),  # billionths of each person's budget
    sa.Column("exact", sa.Boolean, nullable=False),
    sa.Column("at", sa.BigInteger, nullable=False),
    sa.Column("people", sa.BigInteger),  # how many paid; earlier releases did not record it
    sa.Column("voucher", sa.LargeBinary),  # the other party's
    sa.Column("exposed", sa.Boolean, nullable=False, server_default=sa.true()),
    sa.Column("repeats", sa.Integer, nullable=False, server_default="0"),
    # So many people at the start of its list do not have this entry in `accounts` yet.
    sa.Column("unposted", sa.BigInteger, nullable=False, server_default="0"),
)
ledger_lists = sa.Table(
    "ledger_lists",
    metadata,
    sa.Column("cohort", sa.LargeBinary, primary_key=True),
    sa.Column("run", sa.LargeBinary, primary_key=True),
    sa.Column("box", sa.LargeBinary, nullable=False),  # sealed under the cohort's key
    info=ERASED_WITH_COHORT,
)
accounts = sa.Table(
    "accounts",
    metadata,
    sa.Column("cohort", sa.LargeBinary, primary_key=True),
    sa.Column("person", sa.LargeBinary, primary_key=True),  # as in `shares`
    sa.Column("account", sa.LargeBinary, nullable=False),  # see cohorts/accounts.py
    sqlite_with_rowid=False,
    info=ERASED_WITH_COHORT,
)
jobs = sa.Table(
    "jobs",
    metadata,
    modeler_column(primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("created", sa.BigInteger, nullable=False, index=True),
    sa.Column("spec", sa.LargeBinary, nullable=False),
    sa.Column("ended", sa.Boolean, nullable=False),
    sa.Column("status", sa.LargeBinary, nullable=False),
    sa.Column("result", sa.LargeBinary),
)
certificates = sa.Table(
    "certificates",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False, index=True),
    sa.Column("decision", sa.Text, nullable=False),
    sa.Column("valid_from", sa.BigInteger, nullable=False),  # if it was held, its activation
    sa.Column("held", sa.Boolean, nullable=False, server_default=sa.false()),  # and not activated
    sa.Column("document", sa.Text, nullable=False),
    modeler_column(),
    sa.Index("certificates_by_kind", "modeler", "decision", "valid_from"),
)
openings = sa.Table(
    "openings",
    metadata,
    sa.Column("signature", sa.Text, primary_key=True),
    sa.Column("opening", sa.LargeBinary, nullable=False),
)
events = sa.Table(
    "events",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("at", sa.BigInteger, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("details", sa.JSON, nullable=False),
    modeler_column(),
)
modelers = sa.Table(
    "modelers",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("root", sa.LargeBinary, nullable=False),  # DER
    sa.Column("address", sa.Text),  # null: the setting modeler_address
    sa.Column("removed", sa.Boolean, nullable=False),
)
doomed_keys = database.doomed_keys.to_metadata(metadata)
write_counts = last_write.write_counts.to_metadata(metadata)
# Has a row while the files may hold what an earlier release stored unsealed.
unscrubbed = sa.Table("unscrubbed", metadata, sa.Column("id", sa.Integer, primary_key=True))
