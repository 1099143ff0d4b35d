"""The first release kept plain hashes of claims."""

import hashlib
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import blindfair as bf
from blindfair_services.challenges.claims import Claims
from blindfair_services.runtime.log import Log
from tests.system import stored

RELEASE = Path(__file__).parents[1] / "fixtures" / "0.1.0"


def test_an_upgrade_keeps_their_number_and_erases_them(tmp_path):
    certificate = bf.Certificate.load(RELEASE / "certificate.json")
    with tarfile.open(RELEASE / "regulator.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    database = next(tmp_path.rglob("state.db"))
    hashes = [hashlib.sha256(bytes([number])).digest() for number in range(5)]
    with closing(sqlite3.connect(database)) as db, db:
        db.executemany(
            "INSERT INTO claims VALUES (?, ?, ?)", [(certificate.id, h, h) for h in hashes]
        )
    assert hashes[0] in stored.everything(database.parent)
    with stored.opened_home(database.parent) as store:
        assert Claims(store.database, Log(store.database), 100).counts(certificate).answered == 5
    content = stored.everything(database.parent)
    assert not [one for one in hashes if one in content]
