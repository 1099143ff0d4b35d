"""What a modeler can tell the regulator's daemon outside the certification protocol itself."""

import time

import pytest

import blindfair as bf
from blindfair.v1 import job_pb2, peer_pb2, peer_pb2_grpc
from blindfair_services.jobs.attempt import receive
from blindfair_services.jobs.link import PeerLink
from tests.system.stored import opened
from tests.system.world import World, eventually


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with World(tmp_path_factory.mktemp("dishonest")) as started:
        yield started


def offer(world, job, spec):
    connection, link = world.connection("modeler", "regulator"), PeerLink("regulator", 30)
    with connection.call(peer_pb2_grpc.PeerServiceStub) as peer:
        call = peer.Link(link.outgoing(peer_pb2.LinkRequest))
    link.listen(call, connection.explain)
    try:
        link.channel.send("offer", peer_pb2.Offer(job=job, spec=spec).SerializeToString())
        return receive(link.channel, "offer reply", peer_pb2.OfferReply)
    finally:
        link.close()
        call.cancel()


def test_it_cannot_start_an_audit(world):
    spec = job_pb2.JobSpec(cohort=world.cohort().name, audit=job_pb2.AuditSpec())
    with pytest.raises(bf.RefusedError, match="own checks"):
        offer(world, "an-audit", spec)


def test_it_cannot_get_one_models_verdict_replayed_for_another(world):
    cohort = world.cohort()
    passed = world.modeler.certify(cohort.name, cohort.fair)
    ((stored,),) = world.query("modeler", "SELECT spec FROM jobs WHERE id = ?", passed.id)
    spec = job_pb2.JobSpec.FromString(stored)
    assert offer(world, passed.id, spec).replay.verdict == "pass"
    spec.certify.commitments.reverse()
    with pytest.raises(bf.RefusedError, match="another job by this id"):
        offer(world, passed.id, spec)


def test_its_invented_ledger_entries_spend_nothing(world):
    cohort = world.cohort(monitoring=None)
    world.regulator.audit(cohort.name, bf.AuditPlan(budget=0.1))
    with opened(world, "modeler") as store:
        id = store.cohorts.named(cohort.name).id
    world.stop("regulator")
    # The whole budget, under the regulator's voucher for another entry.
    ((voucher,),) = world.query("modeler", "SELECT voucher FROM ledger WHERE cohort = ?", id)
    forged = (10**9, bytes(32) + voucher[32:], id)
    world.query("modeler", "UPDATE ledger SET share = ?, voucher = ? WHERE cohort = ?", *forged)
    world.revive()

    eventually(lambda: "reject ledger entry" in [one.action for one in world.regulator.log()])
    status = world.regulator.cohort(cohort.name)
    assert (len(status.ledger), status.budget_left) == (1, 0.9)
    world.query("modeler", "UPDATE ledger SET share = ? WHERE cohort = ?", 10**8, id)
    assert world.regulator.audit(cohort.name, bf.AuditPlan(budget=0.9)).people == 400


def test_it_cannot_recall_a_withdrawal_or_a_certificate_that_never_was(world):
    cohort = world.cohort()
    genuine = world.modeler.certify(cohort.name, cohort.fair).certificate
    forged = genuine.model_copy(update={"id": "f" * 32, "decision": "forged"})
    start = time.time_ns() // 1000
    world.stop("regulator")
    with opened(world, "modeler") as store:
        first = cohort.invitations[0]
        person = store.person(first.cohort_address.cohort, first.handle)
    world.query(
        "modeler",
        "UPDATE shares SET withdrawal = ?, withdrawn_at = ? WHERE person = ?",
        *(bytes(16), start, person),
    )
    world.query(
        "modeler",
        "INSERT INTO certificates (id, digest, decision, valid_from, document) VALUES (?,?,?,?,?)",
        *(forged.id, "f", "forged", start, forged.to_json()),
    )
    world.revive()

    def stored():
        return forged.id in [one.id for one in world.regulator.certificates()]

    # Certificates come last, so the withdrawal has been seen by then.
    eventually(lambda: "was altered" in world.log("regulator").read_text() or stored())
    assert not stored()
    assert bf.User(cohort.invitations[0]).status().state == "submitted"


def test_it_cannot_undo_a_finished_job_by_offering_it_again(world):
    cohort = world.cohort()
    trained = world.modeler.train(cohort.name, method="lagrangian", constraint=1, steps=1)
    world.regulator.job(trained.id).wait()
    ((stored,),) = world.query("modeler", "SELECT spec FROM jobs WHERE id = ?", trained.id)
    with pytest.raises(bf.RefusedError, match="another job by this id"):
        offer(world, trained.id, job_pb2.JobSpec.FromString(stored))
    assert world.regulator.job(trained.id).people == 400
