"""Credentials that can only decide or only read, tokens, and their end."""

import grpc
import pytest

import blindfair as bf
from blindfair.operators.upload import Upload
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1.operator_pb2_grpc import OperatorServiceStub
from blindfair_services.runtime import access, backup, guard
from blindfair_services.runtime.home import Home
from tests.system.test_access import METHODS, channel, code_of

READ = "ListCohorts ListJobs FollowJob ListCertificates ReadLog ListChallenges ListKinds GetSchema"
DECIDE = "ListCohorts GetEncoding Decide GetWebAddress Prove ConfirmDelivery SignDecisions"
# Written out again, so that a wider scope has to be granted twice.
CONSOLE = "ListEntries GetCertificateView GetAuditReport ListUnreachable"
ALLOWED = {
    ("modeler", "decide"): f"{DECIDE} MakeHandOffLink",
    ("modeler", "read"): f"{READ} GetEncoding",
    ("regulator", "read"): f"{CONSOLE} {READ} GetHistory ListCases ListModelers",
    ("coordinator", "read"): "ListRuns",
}


def credential(world, party, scope, folder):
    path = folder / f"{folder.name}-{scope}.pem"
    Home(world.home(party)).add_operator(path.stem, path, scope)
    return path


@pytest.mark.parametrize(("party", "scope"), ALLOWED)
def test_every_scope_against_every_call(world, tmp_path, party, scope):
    turned_away = (grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.UNIMPLEMENTED)
    with channel(world, party, credential(world, party, scope, tmp_path).read_bytes()) as opened:
        admitted = {m for m in METHODS if code_of(opened, m) not in turned_away}
    assert {method.split("/")[2] for method in admitted} == set(ALLOWED[party, scope].split())


def test_a_loan_system_decides_and_signs_but_cannot_certify(world, tmp_path):
    cohort = world.cohort()
    world.modeler.certify(cohort.name, cohort.fair)
    loans = bf.Modeler(credential(world, "modeler", "decide", tmp_path), world.addresses["modeler"])
    loans.check_health()
    rows = cohort.table[:3]
    assert len(loans.decide_all(rows, id="id", decision=cohort.name)) == 3
    assert len(loans.sign_decisions(cohort.name, rows, id="id", decision="repaid", system="s")) == 3
    with pytest.raises(bf.RefusedError, match="has the scope decide, and this call needs"):
        loans.certify(cohort.name, cohort.fair)


def test_removal_ends_an_upload_that_is_under_way(world, tmp_path, monkeypatch):
    cohort = world.cohort()
    path = credential(world, "modeler", "full", tmp_path)
    leaver = bf.Modeler(path, world.addresses["modeler"])
    requests = Upload._requests

    def removed_at_the_end(*arguments):
        yield from requests(*arguments)
        # A round trip on the same connection, by when the daemon has admitted the upload.
        with leaver.connection.call(OperatorServiceStub) as operator:
            operator.ListCohorts(pb.ListCohortsRequest(name=cohort.name))
        bf.Credentials(world.home("modeler")).remove(path.stem)

    monkeypatch.setattr(Upload, "_requests", removed_at_the_end)
    with pytest.raises(bf.RefusedError, match="removed"):
        leaver.load_decisions(cohort.name, cohort.table, id="id", decision="repaid", name="late")
    assert "late" not in world.modeler.cohort(cohort.name).tables


def test_a_token_is_stored_hashed_and_ends_when_replaced_or_removed(tmp_path):
    home = Home.create(tmp_path / "h", "modeler", "M", {})
    credentials = bf.Credentials(home.path)
    token = credentials.add_token("loans@bank")
    secret = token.rpartition(".")[2].encode()
    assert not any(secret in path.read_bytes() for path in home.path.rglob("*") if path.is_file())
    holder = access.token_holder(home, token)
    assert (str(holder), holder.scope) == ("modeler-operator loans@bank", "decide")
    with (
        pytest.raises(guard.Rejection) as refused,
        guard.checked("modeler", "/blindfair.v1.OperatorService/StartJob", lambda: holder),
    ):
        pass
    assert refused.value.http_status == 403

    backup.back_up(home, tmp_path / "backup")
    assert access.token_holder(backup.restore(tmp_path / "backup", tmp_path / "r"), token) == holder

    reader = credentials.add_token("other", "read")
    borrowed = reader.partition(".")[0] + "." + secret.decode()
    renewed = credentials.add_token("loans@bank")
    credentials.remove("other")
    for wrong in (token, reader, borrowed, renewed + "\n", "", "bft_Li4v." + "a" * 43, "é" * 9999):
        with pytest.raises(bf.RefusedError, match="wrong, or was replaced or removed"):
            access.token_holder(home, wrong)
    assert access.token_holder(home, renewed) == holder


def test_renewing_keeps_the_scope_and_mistakes_change_nothing(tmp_path):
    home, out = Home.create(tmp_path / "h", "modeler", "M", {}), tmp_path / "out.pem"
    regulator = Home.create(tmp_path / "r", "regulator", "R", {})
    home.add_operator("board", out, "read")
    assert home.add_operator("board", out) == "read"
    home.credentials.add_token("site", "read")
    home.credentials.add_token("site")
    for mistake, reason in [
        (lambda: home.credentials.add_token("operator"), "already has a certificate"),
        (lambda: home.add_operator("site", out), "already has a token"),
        (lambda: home.add_operator("operator", out, "read"), "own full operator"),
        (lambda: home.credentials.add_token("../x"), "Name an operator"),
        (lambda: home.credentials.add_token("x", "admin"), "one of decide, read, full"),
        (lambda: regulator.add_operator("x", out, "decide"), "makes no decisions"),
        (lambda: regulator.credentials.add_token("x"), "no HTTP API"),
    ]:
        with pytest.raises(bf.InputError, match=reason):
            mistake()
    assert [(one.name, one.kind, one.scope) for one in home.credentials.list()] == [
        ("board", "certificate", "read"),
        ("operator", "certificate", "full"),
        ("site", "token", "read"),
    ]
