"""The vault's ciphers against their description, and erasure across a crash."""

import os
import sqlite3
from contextlib import closing, nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

import blindfair as bf
from blindfair.v1.peer_pb2 import DeliverResponse, Delivery, ShareUpdate
from blindfair_services.cohorts import shares as shares_module
from blindfair_services.cohorts.erasure import Eraser
from blindfair_services.cohorts.outbox import Outbox
from blindfair_services.cohorts.shares import Share
from blindfair_services.runtime import backup, clock
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.person_keys import PersonKeys
from blindfair_services.runtime.vault import Vault
from tests.system import stored
from tests.system.test_backups import RELEASED


def xor(a, b):
    return bytes(x ^ y for x, y in zip(a, b, strict=False))


@pytest.fixture
def store(tmp_path):
    with stored.opened_home(backup.restore(RELEASED, tmp_path / "home").path) as opened:
        yield opened


def test_a_box_is_what_its_header_says(tmp_path):
    cipher_key, contents = os.urandom(32), [os.urandom(size) for size in (1, 16, 17, 300, 16)]
    people = PersonKeys(tmp_path / "keys", cipher_key)
    boxes = people.seal_each(people.allocate(5), contents)
    permute = Cipher(algorithms.AES(cipher_key), modes.ECB()).encryptor().update
    for box, content in zip(boxes, contents, strict=True):
        slot, nonce = int.from_bytes(box[:4], "little"), box[4:12]
        key = (tmp_path / "keys").read_bytes()[16 * slot :][:16]
        blocks = [xor(key, nonce + j.to_bytes(8, "little")) for j in range(20)]
        pads = b"".join(xor(permute(x), x) for x in blocks)
        assert box[12:] == pads[:4] + xor(content, pads[16:])
    assert people.open_each(boxes) == contents
    assert people.seal_one(0, contents[0]) != boxes[0]


def test_destroyed_keys_seal_nothing_and_wrong_keys_are_noticed(tmp_path):
    people, others = (PersonKeys(tmp_path / name, bytes(32)) for name in "ab")
    slots, rows = people.allocate(9000), np.random.default_rng(0).integers(1, 256, (9000, 40), "u1")
    boxes = people.seal(slots, rows)
    people.destroy([8500])
    opened, alive = people.open(boxes)
    assert np.flatnonzero(~alive).tolist() == [8500]
    assert (opened[alive] == rows[alive]).all()
    assert not people.seal(slots, rows)[8500, 16:].any()
    for count in (1, 9000):  # too few keys, then other keys
        others.allocate(count)
        with pytest.raises(bf.UnavailableError, match="lacks the keys"):
            others.open(boxes)
    assert PersonKeys(tmp_path / "a", bytes(32)).allocate(1)[0] >= 9000


def test_a_key_outlives_a_failed_withdrawal_but_not_a_crash_after_one(store, monkeypatch):
    (cohort,) = store.cohorts
    subject = store.records(cohort.terms.name).subjects[0].tobytes()
    update = ShareUpdate(cohort=cohort.id, subject=subject, stamp=2**61, withdrawal=b"mac")
    key, folder = store.key_of(cohort.id, subject), store.database.vault.folder.parent
    with pytest.raises(ZeroDivisionError), store.database.write() as db:
        store.shares.withdraw(db, cohort, update)
        raise ZeroDivisionError
    with monkeypatch.context() as patch:
        patch.setattr(Vault, "destroy_people", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError), store.database.write() as db:
            store.shares.withdraw(db, cohort, update)
    assert key in stored.everything(folder)
    with stored.opened_home(folder) as restarted:
        Eraser(restarted.database, restarted.cohorts, Log(restarted.database))._tidy()
    assert key not in stored.everything(folder)


@pytest.mark.parametrize("party", ["regulator", "modeler"])
def test_a_stored_stamp_moves_only_the_clock_of_the_party_that_drew_it(party, tmp_path):
    home = backup.restore(RELEASED.with_name(f"{party}.tar.gz"), tmp_path / "home")
    with stored.opened_home(home.path) as store:
        (cohort,) = store.cohorts
        record = store.records(cohort.terms.name).rows[0].tobytes()
        with store.database.write() as db:
            store.shares.put(db, cohort, [Share(record[:16], 7, record[16:])], [2**61])
        Eraser(store.database, store.cohorts, Log(store.database))
    assert (clock.stamp() > 2**61) == (party == "regulator")


def test_a_row_whose_key_is_gone_is_absent_and_can_be_replaced(store):
    """As when a database is older than the vault."""
    (cohort,) = store.cohorts
    before = store.records(cohort.terms.name)
    store.database.vault.destroy_people(cohort.id, [int(before.slots[3])])
    assert (store.records(cohort.terms.name).rows == np.delete(before.rows, 3, axis=0)).all()
    record = before.rows[3].tobytes()
    with store.database.write() as db:
        store.shares.put(db, cohort, [Share(record[:16], 7, record[16:])], [2**61])
    assert (store.records(cohort.terms.name).rows == before.rows).all()


def test_shares_come_in_order_over_many_pages_even_if_subjects_begin_alike(store, monkeypatch):
    monkeypatch.setattr(shares_module, "_PAGE_BYTES", 500)
    (cohort,) = store.cohorts
    subjects = [bytes([first] * 8) + os.urandom(8) for first in (0, 255) for _ in range(20)]
    expected = [row.tobytes() for row in store.records(cohort.terms.name).rows]
    expected += (new := [one + os.urandom(len(expected[0]) - 16) for one in subjects])
    with store.database.write() as db:
        store.shares.put(db, cohort, [Share(one[:16], 7, one[16:]) for one in new], [1] * 40)
    assert [row.tobytes() for row in store.records(cohort.terms.name).rows] == sorted(expected)


def test_the_upgrade_keeps_what_waits_for_the_modeler(tmp_path):
    home, delivered = backup.restore(RELEASED, tmp_path / "home"), []
    with closing(sqlite3.connect(home.database)) as db, db:
        rows = db.execute("SELECT cohort, subject, stamp, withdrawal FROM shares ORDER BY stamp")
        waiting = []
        for cohort, subject, stamp, mac in rows.fetchall()[-3:]:
            change = {"withdrawal": mac} if mac else {"sealed_share": os.urandom(100)}
            update = ShareUpdate(cohort=cohort, subject=subject, stamp=stamp, **change)
            waiting.append(Delivery(share=update))
            values = (cohort, subject, stamp, waiting[-1].SerializeToString())
            db.execute("INSERT INTO outbox VALUES (?, ?, ?, ?)", values)
    assert len({one.share.WhichOneof("change") for one in waiting}) == 2

    def deliver(request, timeout):
        delivered.extend(request.deliveries)
        return DeliverResponse()

    modeler = SimpleNamespace(call=lambda _: nullcontext(SimpleNamespace(Deliver=deliver)))
    with stored.opened_home(home.path) as store:
        Outbox(store.database, store.cohorts, store.shares, modeler, Log(store.database)).deliver()
    assert delivered == waiting
