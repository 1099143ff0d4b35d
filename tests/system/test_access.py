"""Roles, certificates and keys."""

import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import grpc
import pytest
from cryptography.x509.oid import ExtendedKeyUsageOID

import blindfair as bf
from blindfair import v1
from blindfair.crypto import identity
from blindfair.crypto.identity import PARTIES
from blindfair.rpc.connection import VERSION_HEADER, Connection
from blindfair.v1 import operator_pb2
from blindfair.v1.operator_pb2_grpc import OperatorServiceStub
from blindfair_services.runtime import pki
from blindfair_services.runtime.home import Home

METHODS = [
    f"/{service.full_name}/{method.name}"
    for stub in sorted(Path(v1.__file__).parent.glob("*_pb2.py"))
    for service in import_module(f"blindfair.v1.{stub.stem}").DESCRIPTOR.services_by_name.values()
    for method in service.methods
]
AT_BOTH = ("OperatorService", "ChallengeService", "SchemaService", "GovernanceService/ListKinds")
RULINGS = "GovernanceService/ExchangeRulings"
# Written out again, so that a change to the daemon's table has to be made twice.
ALLOWED = {
    ("modeler", "modeler-operator"): (
        *AT_BOTH,
        "ModelerService",
        "ReleaseService",
        "SigningService",
        "HandOffService",
    ),
    ("modeler", "regulator"): ("PeerService", "ModelerPeerService", "BindingService", RULINGS),
    ("modeler", "coordinator"): ("RoundService",),
    ("regulator", "regulator-operator"): (
        *AT_BOTH,
        "RegulatorService",
        "InvitationService",
        "ReplacementService",
        "CaseService",
        "ConsoleService",
        "PublicationService",
        "MonitoringService",
        "HistoryService",
        "SupervisionService",
        "GovernanceService/Govern",
        "GovernanceService/Lift",
    ),
    ("regulator", "modeler"): (
        "PeerService",
        "RegulatorPeerService",
        "ReleasePeerService",
        "TicketKeyService",
        "SchemaService",
        RULINGS,
    ),
    ("regulator", "coordinator"): ("RoundService", "SupervisionService/ListModelers"),
    ("regulator", "public"): ("HistoryService", "PublicService"),
    ("coordinator", "modeler"): ("CoordinatorService/RunJob",),
    ("coordinator", "regulator"): (
        "CoordinatorService/RunJob",
        "CoordinatorService/RefreshModelers",
    ),
    ("coordinator", "coordinator-operator"): ("CoordinatorService/ListRuns",),
}


def channel(world, party, credential, address=None):
    root = identity.to_pem(Home(world.home(party)).root)
    return grpc.secure_channel(
        address or world.addresses[party],
        grpc.ssl_channel_credentials(root, credential, credential),
        [("grpc.ssl_target_name_override", identity.tls_name(party))],
    )


def code_of(opened, method, **options):
    """Any kind of method can be called as a stream of one empty message."""
    call = opened.stream_stream(method)(iter([b""]), timeout=60, **options)
    try:
        list(call)
    except grpc.RpcError as error:
        return error.code()
    return grpc.StatusCode.OK


def test_every_role_against_every_call(world):
    credentials = {"public": None}
    for party in PARTIES:
        credentials[party] = (world.home(party) / "keys/daemon.pem").read_bytes()
        credentials[f"{party}-operator"] = (world.home(party) / "operator.pem").read_bytes()
    turned_away = (grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.UNIMPLEMENTED)
    reached = set()
    for party in PARTIES:
        for role, credential in credentials.items():
            if role == "public":
                with channel(world, party, None) as opened:
                    assert code_of(opened, METHODS[0]) == grpc.StatusCode.UNAVAILABLE
                if party != "regulator":
                    continue
            address = world.public_address if role == "public" else None
            allowed = tuple(f"/blindfair.v1.{name}" for name in ALLOWED.get((party, role), ()))
            with channel(world, party, credential, address) as opened:
                admitted = {m for m in METHODS if code_of(opened, m) not in turned_away}
            assert admitted == {m for m in METHODS if m.startswith(allowed)}, (party, role)
            reached |= admitted
    assert reached == set(METHODS)


def list_cohorts(root, address, credential):
    with Connection(root, address, credential).call(OperatorServiceStub) as operator:
        operator.ListCohorts(operator_pb2.ListCohortsRequest())


def test_a_bad_certificate_is_named_as_such(world):
    ours, theirs = (Home(world.home(party)).key("root") for party in ("regulator", "modeler"))
    stranger = pki.make_root("regulator", "Stranger")
    # The modeler's authority is trusted for TLS, and here it vouches for a regulator's operator.
    usurper = pki._issue(
        theirs, stranger.key, "operator", "regulator-operator", 1, [ExtendedKeyUsageOID.CLIENT_AUTH]
    )
    good = (world.home("regulator") / "operator.pem").read_bytes()
    for root, credential, reason in [
        (ours, pki.make_operator(ours, "operator", -1).to_pem(), "has expired"),
        (ours, None, "certificate is missing"),
        (
            ours,
            pki.make_operator(stranger, "operator").to_pem(),
            "authority that it does not trust",
        ),
        (ours, pki.make_operator(theirs, "operator").to_pem(), "wrong role"),
        (ours, usurper.to_pem(), "its authority cannot grant"),
        (ours, pki.make_operator(ours, "operator").to_pem(), "replaced or removed"),
        (stranger, good, "another authority"),
    ]:
        with pytest.raises(bf.BlindfairError, match=reason):
            list_cohorts(root.certificate, world.addresses["regulator"], credential)


def serve(home):
    command = [sys.executable, "-m", "blindfair_services", "serve", "--home", home]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.returncode and ended.stderr.count("\n") == 1
    return ended.stderr


def test_a_daemon_says_why_it_cannot_start(world, tmp_path):
    assert "already running" in serve(world.home("coordinator"))
    home = Home(shutil.copytree(world.home("coordinator"), tmp_path / "copy"))
    assert "the port is in use" in serve(home.path)
    root, key = home.key("root"), home.path / "keys/daemon.pem"
    for pair, reason in [
        (pki.make_daemon(root, -1), "has expired"),
        (pki.make_daemon(pki.make_root("coordinator", "Stranger")), "another authority"),
        (pki.make_operator(root, "operator"), "wrong role"),
    ]:
        key.write_bytes(pair.to_pem())
        assert reason in serve(home.path)
    home.renew()
    (home.path / "trust/regulator.pem").unlink()
    assert "regulator's certificate is missing" in serve(home.path)


def test_another_protocol_version_is_refused(world):
    credential = (world.home("modeler") / "keys/daemon.pem").read_bytes()
    with channel(world, "regulator", credential) as opened, pytest.raises(grpc.RpcError) as caught:
        link = opened.stream_stream("/blindfair.v1.PeerService/Link")
        list(link(iter([]), metadata=[(VERSION_HEADER, "2")]))
    assert "speaks protocol version 3" in caught.value.details()
    method, header = "/blindfair.v1.OperatorService/ListCohorts", [(VERSION_HEADER, "2")]
    operator = (world.home("regulator") / "operator.pem").read_bytes()
    with channel(world, "regulator", operator) as opened:
        assert code_of(opened, method, metadata=header) == grpc.StatusCode.OK


def test_an_operator_can_be_added_and_removed(world, tmp_path):
    home = Home(world.home("regulator"))
    home.add_operator("auditor-2", tmp_path / "credential.pem")
    second = bf.Regulator(tmp_path / "credential.pem", world.addresses["regulator"])
    name, _ = world.open(["a"])
    second.invite(name, ["b"])
    about_it = [event for event in second.log() if event.details.get("cohort") == name]
    assert about_it[-1].actor == "regulator-operator auditor-2"
    home.credentials.remove("auditor-2")
    with pytest.raises(bf.RefusedError, match="removed"):
        second.cohorts()


def test_old_documents_verify_after_every_key_is_rotated(world):
    cohort = world.cohort()
    certificate = world.modeler.certify(cohort.name, cohort.fair).certificate
    old = world.modeler.decide("a", cohort.features(0), decision=cohort.name, prove=False).receipt
    for party in PARTIES:
        Home(world.home(party)).renew()
        world.stop(party)
    world.revive()
    new = world.modeler.decide("a", cohort.features(0), decision=cohort.name).receipt
    assert new.signature.signer != old.signature.signer
    for receipt in (world.modeler.prove(old), new):
        bf.verify_receipt(receipt, certificate, world.regulator.root)
    bf.User(str(cohort.invitations[0])).submit({"sex": "Female"})
    assert world.modeler.certify(cohort.name, cohort.fair).people == 400


def test_private_files_are_their_owners_alone(world):
    world.cohort()
    for party in PARTIES:
        home = world.home(party)
        assert home.stat().st_mode & 0o077 == 0
        for path in home.rglob("*"):
            public = path.suffix == ".pem" and b"PRIVATE KEY" not in path.read_bytes()
            assert public or path.stat().st_mode & 0o077 == 0, path


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not installed")
def test_grpcurl_works_through_reflection(world):
    home, name = world.home("regulator"), world.open(["a"])[0]
    tls = ["-cacert", home / "regulator.pem", "-servername", identity.tls_name("regulator")]
    own = ["-cert", home / "operator.pem", "-key", home / "operator.pem"]

    def grpcurl(*arguments):
        return subprocess.check_output(["grpcurl", *tls, *arguments], text=True)

    assert "blindfair.v1.PublicService" in grpcurl(world.public_address, "list")
    assert "SERVING" in grpcurl(world.public_address, "grpc.health.v1.Health/Check")
    method = "blindfair.v1.OperatorService/ListCohorts"
    assert name in grpcurl(
        *own, "-d", f'{{"name": "{name}"}}', world.addresses["regulator"], method
    )
