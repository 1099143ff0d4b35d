"""One regulator and four modelers. The second has copied the first one's name."""

import itertools
import queue
import secrets
import signal
import threading
from contextlib import ExitStack, contextmanager
from urllib.request import urlopen

import grpc
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from typer.testing import CliRunner

import blindfair as bf
from blindfair.crypto import identity
from blindfair.record import now
from blindfair.rpc.connection import Connection
from blindfair.v1 import coordinator_pb2, governance_pb2, job_pb2, links_pb2, peer_pb2, schema_pb2
from blindfair.v1.coordinator_pb2_grpc import CoordinatorServiceStub
from blindfair.v1.governance_pb2_grpc import GovernanceServiceStub
from blindfair.v1.links_pb2_grpc import TicketKeyServiceStub
from blindfair.v1.peer_pb2_grpc import PeerServiceStub, RegulatorPeerServiceStub
from blindfair.v1.release_pb2 import SignActivationRequest
from blindfair.v1.release_pb2_grpc import ReleasePeerServiceStub
from blindfair.v1.schema_pb2_grpc import SchemaServiceStub
from blindfair_services import cli
from blindfair_services.jobs.link import PeerLink
from blindfair_services.local import free_ports
from blindfair_services.runtime import access, pki, rations, settings
from blindfair_services.runtime.home import Home
from tests.system.test_access import METHODS, channel
from tests.system.world import SEX, Cohort, World, eventually, people

KEYS = ["modeler", "modeler-2", "modeler-3", "modeler-4"]


class Lender:
    """A modeler with a cohort and a certificate. All of them call their decision a loan."""

    def __init__(self, world, key):
        self.world, self.key, self.home = world, key, Home(world.home(key))
        self.operator = bf.Modeler(world.home(key))
        self.cohort = self.new_cohort()
        self.job = self.certify(job=f"first-of-{key}")
        self.certificate = self.job.certificate

    def new_cohort(self):
        name, table, regulator = f"c{secrets.token_hex(4)}", people(), self.world.regulator
        terms = {"attributes": [SEX], "notice": "For a test.", "decisions": ["loan"]}
        terms["hand_off"] = bf.HandOff(return_url="https://lender.example/")
        exact = {"privacy": bf.Privacy(exact=True), "max_attempts": 50}
        regulator.propose(bf.Terms(name=name, **terms, **exact), modeler=self.key)
        self.operator.accept(name)
        invitations = regulator.invite(name, table["id"])
        bf.submit_all(invitations, table.select("sex").iter_rows(named=True))
        regulator.load(name, table, id="id", ignore=["repaid"])
        regulator.govern(name)
        return Cohort(name, table, invitations)

    def certify(self, **options):
        return self.operator.certify(self.cohort.name, self.cohort.fair, **options)

    def receipt(self, **options):
        return self.operator.decide("a", self.cohort.features(0), **options).receipt

    def calling(self, party):
        credential = self.home.key("daemon").to_pem()
        return Connection(self.home.trusted(party), self.world.addresses[party], credential)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    metrics = f"127.0.0.1:{free_ports(1)[0]}"
    with World(tmp_path_factory.mktemp("many"), regulator={"metrics_listen": metrics}) as started:
        started.metrics = f"http://{metrics}/metrics"
        started.add_modeler(identity.name_of(Home(started.home("modeler")).root))
        started.add_modeler(), started.add_modeler()
        started.wait()
        yield started


@pytest.fixture(scope="module")
def lenders(world):
    return [Lender(world, key) for key in KEYS]


def registry(world):
    return bf.Registry(world.public_address, world.regulator.root)


def command(world, *words, party="regulator"):
    ran = CliRunner().invoke(cli.app, [*words, "--home", str(world.home(party))])
    assert ran.exit_code == 0, ran.exception
    return ran.output


def test_each_has_its_own_certificate_for_a_kind_of_the_same_name(world, lenders):
    assert lenders[0].home.root.subject == lenders[1].home.root.subject
    for lender in lenders:
        found = registry(world).certificate(decision="loan", modeler=lender.key)
        assert found.in_force() and found.modeler_root == lender.home.root
        assert lender.operator.certificates()[-1] == found
        assert registry(world).certificate(modeler=found.modeler.fingerprint) == found
        assert registry(world).challenge(lender.receipt(prove=False)).outcome.result == "matches"
        claim = bf.Claim(lender.cohort.features(0), False, "loan")
        for outcome in (
            bf.User(lender.cohort.invitations[0]).challenge(claim).outcome,
            bf.User(lender.cohort.invitations[1].link).challenge(claim).outcome,
            world.regulator.challenge(claim, "b", modeler=lender.key).outcome,
        ):
            assert (outcome.result, outcome.certificate) == ("matches", found.id)
    for ambiguous in (
        lambda: registry(world).certificate(decision="loan"),
        lambda: world.regulator.challenge(claim, "b"),
        lambda: world.open(["a"]),
    ):
        with pytest.raises(bf.InputError, match=r"modeler-2.*Name one with --modeler"):
            ambiguous()


def test_lists_the_log_and_metrics_name_the_modeler_and_can_be_filtered(world, lenders):
    regulator, coordinator = world.regulator, bf.Operator(world.home("coordinator"))
    lists = [regulator.cohorts, regulator.jobs, regulator.kinds, regulator.challenges]
    for listed in (*lists, regulator.log, coordinator.jobs):
        assert {one.modeler for one in listed()} == set(KEYS)
        assert {one.modeler for one in listed(modeler="modeler-3")} == {"modeler-3"}
    for listed in (*lists, regulator.log, regulator.cases, regulator.certificates):
        with pytest.raises(bf.InputError, match="no modeler 'third'"):
            list(listed(modeler="third"))
    third = lenders[2]
    assert regulator.certificates(modeler=third.key) == third.operator.certificates()
    for words in ("cohort list", "jobs list", "certificate list", "certificate kinds", "log"):
        assert "modeler-4" in command(world, *words.split())
        only = command(world, *words.split(), "--modeler", "modeler-3")
        assert "modeler-3" in only and "modeler-4" not in only
    with pytest.raises(bf.InputError, match="Only the regulator"):
        third.operator.cohorts(modeler="modeler")
    page = urlopen(f"{world.web_url}registry?modeler=modeler-3").read().decode()
    assert [one.certificate.id in page for one in lenders] == [False, False, True, False]
    assert b'blindfair_submissions_total{modeler="modeler-3"} 400' in urlopen(world.metrics).read()


def ask(connection, stub, method, request, read=lambda reply: reply):
    with connection.call(stub) as service:
        return read(getattr(service, method)(request))


def result_of(call):
    try:
        return str(call())
    except bf.BlindfairError as error:
        return f"{type(error).__name__}: {error}"


@contextmanager
def offering(lender, job, spec):
    """Offer a job as the modeler's daemon does, and yield the link once it is taken up."""
    link, regulator = PeerLink("regulator", 60), lender.calling("regulator")
    with regulator.call(PeerServiceStub) as peer:
        call = peer.Link(link.outgoing(peer_pb2.LinkRequest))
    link.listen(call, regulator.explain)
    try:
        link.channel.send("offer", peer_pb2.Offer(job=job, spec=spec).SerializeToString())
        link.reply = link.channel.receive_up_to("offer reply", 1 << 20)
        yield link
    finally:
        link.close()
        call.cancel()


def spec_of(lender):
    ((stored,),) = lender.world.query(
        lender.key, "SELECT spec FROM jobs WHERE id = ?", lender.job.id
    )
    return job_pb2.JobSpec.FromString(stored)


def test_no_call_shows_a_modeler_that_anothers_cohort_or_job_exists(world, lenders):
    victim, copycat = lenders[:2]
    regulator, coordinator = copycat.calling("regulator"), copycat.calling("coordinator")
    real = victim.cohort.name, bytes.fromhex(victim.certificate.cohort.id), victim.job.id
    unreal = "c00000000", bytes(16), "first-of-nobody"
    ((countersigned,),) = world.query(
        "regulator", "SELECT countersigned FROM cohorts WHERE name = ?", victim.cohort.name
    )
    before = world.regulator.cohort(victim.cohort.name), victim.operator.certificates()

    def offer(name, _, job):
        spec = spec_of(victim)
        spec.cohort = name
        with offering(copycat, job, spec) as link:
            assert link.reply == b"", "another's result was replayed"
            link.channel.receive_up_to("hello", 1 << 20)

    def own(stub, method, request, read=lambda reply: reply):
        return lambda *names: ask(regulator, stub, method, request(*names), read)

    peers = RegulatorPeerServiceStub
    probes = {
        "GetSchema": own(
            SchemaServiceStub,
            "GetSchema",
            lambda name, *_: schema_pb2.GetSchemaRequest(cohort=name),
        ),
        "ReportLostKey": own(
            peers, "ReportLostKey", lambda _, id, __: peer_pb2.ReportLostKeyRequest(cohort=id)
        ),
        "GetTicketKey": own(
            TicketKeyServiceStub,
            "GetTicketKey",
            lambda _, id, __: links_pb2.GetTicketKeyRequest(cohort=id),
        ),
        "GetResult": own(
            PeerServiceStub, "GetResult", lambda *names: peer_pb2.GetResultRequest(job=names[2])
        ),
        "RunJob": lambda *names: ask(
            coordinator,
            CoordinatorServiceStub,
            "RunJob",
            coordinator_pb2.RunJobRequest(job=names[2], kind="certify", modeler=victim.key),
            list,
        ),
        "Link": offer,
        "SignActivation": own(
            ReleasePeerServiceStub,
            "SignActivation",
            lambda name, *_: SignActivationRequest(
                certificate=victim.certificate.id if name == real[0] else "0" * 32, clock=now()
            ),
        ),
    }
    for method, probe in probes.items():
        said = result_of(lambda probe=probe: probe(*real))
        assert said.replace(real[0], unreal[0]) == result_of(lambda probe=probe: probe(*unreal)), (
            method
        )

    signed = peer_pb2.CountersignRequest(cohort_json=countersigned)
    assert "no such proposal" in result_of(lambda: ask(regulator, peers, "Countersign", signed))
    told = {
        "Recall": ask(regulator, PeerServiceStub, "Recall", peer_pb2.RecallRequest(), list),
        "ExchangeRulings": ask(
            regulator,
            GovernanceServiceStub,
            "ExchangeRulings",
            governance_pb2.ExchangeRulingsRequest(),
        ),
        "CatchUp": (
            ask(regulator, peers, "CatchUp", peer_pb2.CatchUpRequest()),
            copycat.operator.cohorts(),
        ),
    }
    for said in map(str, told.values()):
        assert copycat.cohort.name in said
        assert victim.cohort.name not in said and victim.certificate.id not in said

    assert ask(regulator, peers, "LocatePage", peer_pb2.LocatePageRequest()).url == world.web_url

    allowed = {
        method.rpartition("/")[2]
        for party, method in itertools.product(["regulator", "coordinator"], METHODS)
        if "modeler" in access.allowed_roles(party, method)
    }
    assert allowed == {*probes, *told, "Countersign", "LocatePage"}, (
        "a modeler has a call that is not tried here"
    )
    assert (world.regulator.cohort(victim.cohort.name), victim.operator.certificates()) == before
    assert world.regulator.job(victim.job.id, modeler=victim.key).state == "done"
    runs = bf.Operator(world.home("coordinator")).jobs(modeler=victim.key)
    assert {run.state for run in runs} == {"done"}


def test_a_modeler_cannot_see_that_anothers_cohort_is_suspended(world, lenders):
    spy = bf.Operator(world.home("regulator"))
    spy.connection = lenders[1].calling("regulator")
    spy.check_health()
    with pytest.raises(bf.RefusedError, match="other modelers"):
        spy.suspended()


def test_a_job_id_belongs_to_its_modeler(world, lenders):
    first, second = lenders[:2]
    certificates = [one.certify(job="monthly").certificate for one in (first, second)]
    assert [one.modeler_root for one in certificates] == [first.home.root, second.home.root]
    with pytest.raises(bf.InputError, match="Several modelers have a job"):
        world.regulator.job("monthly")
    assert world.regulator.job("monthly", modeler=second.key).certificate == certificates[1]

    first.operator.load_decisions(first.cohort.name, first.cohort.table, id="id", decision="repaid")
    second.certify(job="audit-of-may")
    audit = world.regulator.audit(first.cohort.name, job="audit-of-may")
    assert world.regulator.job("audit-of-may").report == audit.report


def test_a_receipt_counts_against_its_signer_alone(world, lenders):
    victim, copycat = lenders[:2]
    honest = victim.receipt(prove=False)
    flipped = "unfavourable" if honest.favourable else "favourable"
    forged = honest.model_copy(update={"decision": flipped})
    with pytest.raises(bf.VerificationError, match="altered"):
        registry(world).challenge(forged)
    outcome = registry(world).challenge(forged.sign(copycat.home.key("signer").as_signer())).outcome
    assert (outcome.result, outcome.certificate) == ("invalid-receipt", None)
    assert [case.modeler for case in world.regulator.cases()] == [copycat.key]


def test_a_modeler_cannot_hand_back_anothers_certificate(world, lenders):
    victim, copycat = lenders[:2]
    row = victim.certificate.id, victim.certificate.digest, victim.certificate.to_json()
    columns = "id, digest, decision, valid_from, document"
    world.query(copycat.key, f"INSERT INTO certificates ({columns}) VALUES (?, ?, 'x', 0, ?)", *row)
    try:
        world.restart("regulator")
        eventually(lambda: "issued to another modeler" in world.log("regulator").read_text())
        held = world.regulator.certificates(modeler=copycat.key)
        assert {one.modeler_root for one in held} == {copycat.home.root}
    finally:
        world.query(copycat.key, "DELETE FROM certificates WHERE id = ?", row[0])


def test_a_modeler_cannot_pass_off_anothers_ruling_as_its_own(world, lenders):
    victim, copycat = lenders[:2]
    world.regulator.govern(victim.cohort.name)  # later than the copycat's on the same kind
    ((ruling,),) = world.query(victim.key, "SELECT document FROM rulings WHERE matter = 'loan'")
    request = governance_pb2.ExchangeRulingsRequest(rulings_json=[ruling])
    with pytest.raises(bf.VerificationError, match="about another modeler"):
        ask(copycat.calling("regulator"), GovernanceServiceStub, "ExchangeRulings", request)
    assert [one.cohort for one in world.regulator.kinds(modeler=copycat.key)] == [
        copycat.cohort.name
    ]


def test_a_modeler_cannot_fill_the_disk_with_jobs_that_are_refused(world, lenders):
    flooder, other = lenders[1], lenders[0]
    spec = job_pb2.JobSpec(cohort="none", train=job_pb2.TrainSpec(table="x" * (22 << 20)))

    def refusal():
        with pytest.raises(bf.RefusedError) as refused, offering(flooder, "large", spec) as link:
            link.channel.receive_up_to("anything", 1)
        return str(refused.value)

    try:
        # Five fit an hour, and a new hour may begin.
        assert any("too many jobs" in refusal() for _ in range(12))
        assert other.certify().verdict == "pass"
    finally:
        world.query("regulator", "DELETE FROM jobs WHERE id = 'large'")


def test_a_root_that_could_be_taken_for_anothers_is_refused(world, lenders):
    first, key = lenders[0].home.root, pki.make_root("modeler", "Mimic").key
    mimic = x509.CertificateBuilder(
        first.subject,
        first.subject,
        key.public_key(),
        1,
        first.not_valid_before_utc,
        first.not_valid_after_utc,
        list(first.extensions),
    ).sign(key, hashes.SHA256())
    fresh = pki.make_root("modeler", "Fresh").certificate
    for new_key, root, address, reason in [
        ("mimic", mimic, "localhost:1", "key identifier"),
        ("again", first, "localhost:1", "has the key modeler already"),
        ("modeler-2", fresh, "localhost:1", "another modeler's"),
        ("Big Bank", fresh, "localhost:1", "small letters"),
        ("fresh", fresh, "localhost", "host:port"),
        ("fresh", world.regulator.root, "localhost:1", "not a modeler's root"),
    ]:
        with pytest.raises(bf.InputError, match=reason):
            world.regulator.add_modeler(new_key, root, address)
    assert [one.key for one in world.regulator.modelers()] == KEYS


def test_a_modeler_at_anothers_address_is_given_nothing(world, lenders):
    victim, copycat = lenders[:2]
    world.regulator.move_modeler(victim.key, world.addresses[copycat.key])
    try:
        with pytest.raises(bf.RefusedError, match="another authority"):
            world.regulator.audit(victim.cohort.name)
    finally:
        world.regulator.move_modeler(victim.key, world.addresses[victim.key])
    assert victim.certify().verdict == "pass"


@contextmanager
def flooding(world, lender):
    """Calls that never send their request, more than a port has threads, and ceaseless others."""
    credential, done, refused = lender.home.key("daemon").to_pem(), threading.Event(), set()
    silence = queue.SimpleQueue()

    def flood(opened, method):
        for _ in range(100_000):
            if done.is_set():
                return
            try:
                list(opened.unary_stream(method)(b"", timeout=5))
            except grpc.RpcError as error:
                refused.add(error.details())

    with ExitStack() as stack:
        threads, stalled = [], []
        for party, method in [
            ("regulator", "/blindfair.v1.PeerService/Recall"),
            ("coordinator", "/blindfair.v1.CoordinatorService/RunJob"),
        ]:
            opened = stack.enter_context(channel(world, party, credential))
            stalled += [opened.stream_stream(method)(iter(silence.get, None)) for _ in range(600)]
            threads.append(threading.Thread(target=flood, args=(opened, method)))
            threads[-1].start()
        try:
            eventually(
                lambda: sum(not call.done() for call in stalled) <= 2 * rations.CALLS_AT_ONCE
            )
            yield
        finally:
            done.set()
            for _ in stalled:
                silence.put(None)
            for thread in threads:
                thread.join()
    assert any("One modeler may" in reason for reason in refused)


def test_a_fourth_is_served_beside_one_frozen_one_flooding_and_one_in_a_long_job(world, lenders):
    frozen, flooder, slow, fourth = lenders
    receipt = frozen.receipt(prove=False)
    world.processes[frozen.key].send_signal(signal.SIGSTOP)
    try:
        bf.User(frozen.cohort.invitations[0]).submit({"sex": "Female"})
        stuck = world.regulator.audit(frozen.cohort.name, wait=False)
        waiting = threading.Thread(target=registry(world).challenge, args=[receipt])
        waiting.start()
        with flooding(world, flooder), offering(slow, "long", spec_of(slow)):
            with slow.calling("coordinator").call(CoordinatorServiceStub) as coordinator:
                rounds = coordinator.RunJob(
                    coordinator_pb2.RunJobRequest(job="long", kind="certify")
                )
                next(rounds)

            fourth.cohort = fourth.new_cohort()
            assert fourth.certify().people == 400
            outcome = registry(world).challenge(fourth.receipt(prove=False)).outcome
            assert outcome.result == "matches"
            assert world.regulator.job("long").state == "running"
        stuck.cancel()
    finally:
        world.processes[frozen.key].send_signal(signal.SIGCONT)
    waiting.join()


def test_a_modeler_moves_with_no_restart_of_the_others(world, lenders):
    mover, address = lenders[2], f"127.0.0.1:{free_ports(1)[0]}"
    path = world.home(mover.key) / "settings.toml"
    settings.write_values(path, settings.read_values(path) | {"listen": address})
    world.restart(mover.key)
    mover.operator = bf.Modeler(world.home(mover.key))
    assert address in command(world, "modeler", "move", mover.key, address)
    assert mover.certify().verdict == "pass"


def test_a_move_breaks_off_no_job(world, lenders):
    mover = lenders[2]
    mover.operator.load_decisions(mover.cohort.name, mover.cohort.table, id="id", decision="repaid")
    port = world.regulator.modelers()[2].address.rpartition(":")[2]
    hosts = itertools.cycle(["localhost", "127.0.0.1"])
    audit = world.regulator.audit(mover.cohort.name, wait=False)
    while (state := world.regulator.job(audit.id).state) in ("queued", "running"):
        world.regulator.move_modeler(mover.key, f"{next(hosts)}:{port}")
    assert state == "done"


def test_a_link_from_before_a_removal_starts_no_job(world, lenders):
    gone = lenders[0]
    spec, link, regulator = spec_of(gone), PeerLink("regulator", 60), gone.calling("regulator")
    with regulator.call(PeerServiceStub) as peer:
        call = peer.Link(link.outgoing(peer_pb2.LinkRequest))
        link.listen(call, regulator.explain)
        peer.GetResult(peer_pb2.GetResultRequest())  # sent later on the same connection
    world.regulator.remove_modeler(gone.key)
    try:
        link.channel.send("offer", peer_pb2.Offer(job="late", spec=spec).SerializeToString())
        with pytest.raises(bf.RefusedError):
            link.channel.receive_up_to("offer reply", 1 << 20)
        assert "late" not in {job.id for job in world.regulator.jobs(modeler=gone.key)}
        with pytest.raises(bf.InputError, match="no cohort 'mistyped'"):
            world.regulator.invite("mistyped", ["a"])
    finally:
        link.close()
        call.cancel()
        world.regulator.add_modeler(gone.key, gone.home.root, world.addresses[gone.key])


def test_a_removed_modeler_is_shut_out_and_what_it_was_given_still_verifies(world, lenders):
    gone = lenders[3]
    proven, unproven = gone.receipt(), gone.receipt(prove=False)
    regulator, coordinator = gone.calling("regulator"), gone.calling("coordinator")

    def calls():
        catch_up, run = peer_pb2.CatchUpRequest(), coordinator_pb2.RunJobRequest()
        yield result_of(lambda: ask(regulator, RegulatorPeerServiceStub, "CatchUp", catch_up))
        yield result_of(lambda: ask(coordinator, CoordinatorServiceStub, "RunJob", run, list))

    assert not any("removed" in said for said in calls())
    command(world, "modeler", "remove", gone.key)
    assert all("removed" in said for said in calls())  # on connections that were open
    for party in ("coordinator", "regulator"):
        world.restart(party)

    with pytest.raises(bf.BlindfairError, match="modeler add"):
        gone.certify()
    person = bf.User(gone.cohort.invitations[0])
    for refused in (
        lambda: person.submit({"sex": "Male"}),
        lambda: world.regulator.audit(gone.cohort.name),
        lambda: registry(world).challenge(unproven),
    ):
        with pytest.raises(bf.RefusedError, match="no longer supervises"):
            refused()
    person.withdraw()
    assert person.status().state == "withdrawn"
    certificate = registry(world).certificate(proven.certificate)
    bf.verify_receipt(proven, certificate, world.regulator.root)
    assert registry(world).challenge(proven).outcome.result == "matches"
    assert not world.regulator.cases(modeler=gone.key)
    assert "removed" in command(world, "modeler", "list")
    assert "no longer supervises" in urlopen(f"{world.web_url}registry").read().decode()

    root = str(gone.home.public_file)
    command(world, "modeler", "add", gone.key, root, world.addresses[gone.key])
    assert gone.certify().people == 399
    assert lenders[2].certify().verdict == "pass"


def test_a_regulator_starts_with_no_modeler(tmp_path):
    empty = World(tmp_path)
    for party in ("regulator", "coordinator"):
        (empty.home(party) / "trust/modeler.pem").unlink()
    with empty:
        with pytest.raises(bf.InputError, match="no modeler yet"):
            empty.open(["a"])
        root = empty.home("modeler") / "modeler.pem"
        empty.regulator.add_modeler("first-bank", root, empty.addresses["modeler"])
        cohort = empty.cohort()
        assert empty.modeler.certify(cohort.name, cohort.fair).verdict == "pass"
        assert {job.modeler for job in empty.regulator.jobs()} == {"first-bank"}
