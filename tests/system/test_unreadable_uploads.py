"""Uploads whose sealed share does not open, and a modeler that only says so."""

from dataclasses import replace
from pathlib import Path

import pytest

import blindfair as bf
from blindfair.crypto.identity import PARTIES
from blindfair.people.cohort_client import client_of
from blindfair_services.cohorts.outbox import Outbox
from blindfair_services.cohorts.shares import Share
from blindfair_services.runtime import backup, clock
from tests import uploads
from tests.system import stored
from tests.system.world import World, eventually

RELEASE = Path(__file__).parents[1] / "fixtures/0.1.0"

# A modeler that takes every share for one that does not open, and proves its real secret.
COMPLAINER = """
from blindfair.crypto.shares import Unsealer
from blindfair_services.cli import main
Unsealer.unseal = lambda *_: None
main()
"""


def version_1_request(invitation):
    client = client_of(invitation.cohort_address)
    request = client.split([invitation], [1], client.mask(None))
    (one,) = request.submissions
    one.regulator_share, one.sealed_share = uploads.version_1(
        1, client.bits, one.purposes, request.cohort, invitation.handle, client.cohort.share_key
    )
    return client, request


def test_spoiled_uploads_are_absent_and_not_missing(world):
    cohort = world.cohort()
    spoilers, client = cohort.invitations[:32], client_of(cohort.invitations[0].cohort_address)
    request = client.split(spoilers, [1] * 32, 7)
    for one, how in zip(request.submissions, uploads.WAYS_TO_SPOIL * 8, strict=True):
        one.sealed_share = uploads.spoiled(
            how, one.sealed_share, request.cohort, one.ticket.subject, client.cohort.share_key
        )
    client.send(request)
    certified = world.modeler.certify(cohort.name, cohort.fair)
    assert (certified.people, certified.certificate.missing) == (368, 0)
    person = bf.User(spoilers[0])
    assert person.status().state == "unreadable"
    person.submit({"sex": "Female"})
    assert person.status().state == "submitted"


def test_a_complaint_about_an_honest_upload_leaves_it_missing(world):
    cohort = world.cohort()
    world.stop("modeler")
    world.start("modeler", ("-c", COMPLAINER))
    try:
        world.wait()
        bf.submit_all(cohort.invitations[:2], [{"sex": "Female"}, {"sex": "Male"}])
        certified = world.modeler.certify(cohort.name, cohort.fair)
    finally:
        world.stop("modeler")
    assert (certified.people, certified.certificate.missing) == (398, 2)
    assert bf.User(cohort.invitations[0]).status().state == "submitted"


def test_a_new_cohort_refuses_version_1_and_halves_of_two_submissions(world):
    name, invitations = world.open(["a"])
    client, old = version_1_request(invitations[0])
    with pytest.raises(bf.RefusedError, match="Update the client"):
        client.send(old)
    mixed, other = (client.split(invitations, [1], 7) for _ in range(2))
    mixed.submissions[0].sealed_share = other.submissions[0].sealed_share
    with pytest.raises(bf.InputError, match="do not belong together"):
        client.send(mixed)
    assert world.regulator.cohort(name).submissions == 0


def test_a_cohort_of_0_1_0_delivers_a_stored_upload_of_version_1_and_takes_no_more(tmp_path):
    for party in PARTIES:
        backup.restore(RELEASE / f"{party}.tar.gz", tmp_path / party).renew()
    old = bf.Invitation.parse((RELEASE / "invitation.txt").read_text())
    with stored.opened_home(tmp_path / "regulator") as store, store.database.write() as db:
        (cohort,) = store.cohorts
        subject, bits, stamps = bytes(16), cohort.terms.answer_bits, [clock.stamp()]
        ours, sealed = uploads.version_1(1, bits, 7, cohort.id, subject, cohort.share_key)
        share = Share(subject, 7, uploads.fingerprint_1(ours, bits, 7, subject) + ours)
        slots = store.shares.put(db, cohort, [share], stamps)
        outbox = Outbox(store.database, store.cohorts, store.shares, None, None)
        outbox.put_shares(db, cohort.id, [subject], stamps, slots, [sealed])
    with World(tmp_path) as world:
        eventually(lambda: world.modeler.cohorts()[0].submissions == 200)
        moved = replace(old.cohort_address, address=world.public_address)
        client, request = version_1_request(replace(old, cohort_address=moved))
        with pytest.raises(bf.RefusedError, match="Update the client"):
            client.send(request)
