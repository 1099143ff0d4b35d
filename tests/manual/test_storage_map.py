"""The map of stored tables has the tables of real databases, and says truly when rows go."""

import re

import sqlalchemy as sa

from blindfair_services import modeler, regulator  # noqa: F401  (their features define the tables)
from blindfair_services.runtime import schema
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.home import Home
from tests.manual.guides import ROOT


def erased_at():
    page = (ROOT / "docs/reference/storage.md").read_text("utf-8")
    return dict(re.findall(r"(?m)^\| `(\w+)` \|.*\| (.*) \|$", page))


def test_the_map_has_every_table_and_no_other(world):
    stored = set()
    for party in ("modeler", "regulator", "coordinator"):
        with Database(Home(world.home(party))).read() as db:
            stored.update(sa.inspect(db).get_table_names())
    assert set(erased_at()) == stored


def test_the_map_says_what_withdrawal_and_expiry_erase():
    def said(event):
        return {table for table, events in erased_at().items() if event in events}

    def marked(info):
        return {table.name for table in schema.marked(info)}

    assert said("withdrawal") == marked(schema.ERASED_WITH_PERSON)
    # A table's parts name no cohort. They go with their row in data_tables.
    assert said("expiry") == marked(schema.ERASED_WITH_COHORT) | {"table_parts"}
