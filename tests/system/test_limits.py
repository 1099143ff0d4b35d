"""Each stated limit, a full disk and the metrics, with the daemons under a memory cap."""

import io
import re
import resource
import time
import urllib.request
from pathlib import Path

import grpc
import numpy as np
import polars as pl
import pytest

import blindfair as bf
from blindfair.documents.terms import MAX_CATEGORIES
from blindfair.encoding import MAX_TERMS, fit_encoding
from blindfair.people.cohort_client import client_of
from blindfair.rpc.connection import Connection
from blindfair.tables.limits import MAX_COLUMNS, MAX_ROWS
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1 import public_pb2
from blindfair.v1.operator_pb2_grpc import OperatorServiceStub, RegulatorServiceStub
from blindfair_services.local import free_ports
from tests.system.world import FreshWorld, eventually, people

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
RATE = 40


@pytest.fixture(scope="module")
def shared_world(tmp_path_factory):
    metrics = f"127.0.0.1:{free_ports(1)[0]}"
    regulator = {"public_rate": RATE, "metrics_listen": metrics}
    with FreshWorld(tmp_path_factory.mktemp("limits"), regulator=regulator) as started:
        started.metrics = f"http://{metrics}/metrics"
        for process in started.processes.values():
            status = Path(f"/proc/{process.pid}/status").read_text()
            cap = int(re.search(r"VmData:\s*(\d+)", status)[1]) * 1024 + (1 << 30)
            resource.prlimit(process.pid, resource.RLIMIT_DATA, (cap, cap))
        pids = [process.pid for process in started.processes.values()]
        yield started
        assert pids == [process.pid for process in started.processes.values()], "a daemon died"


def test_messages(world):
    _, invitations = world.open(range(1001))
    client = client_of(invitations[0].cohort_address)
    with pytest.raises(bf.InputError, match="1,000 people"):
        client.send(client.split(invitations, [1] * 1001, 7))
    with pytest.raises(bf.RefusedError, match="too large"):
        client.send(public_pb2.SubmitRequest(notice_version="x" * (5 << 20)))
    for terms, error, reason in [
        ("x" * (33 << 20), bf.RefusedError, "too large"),
        ("x" * (17 << 20), bf.InputError, "16 MiB"),
        ("[" * 10**5, bf.InputError, "well-formed"),
        ("[" * 10**6, bf.InputError, "too many entries"),
    ]:
        calls = world.regulator.connection.call(RegulatorServiceStub)
        with pytest.raises(error, match=reason), calls as regulator:
            regulator.ProposeCohort(pb.ProposeCohortRequest(terms_json=terms))


def test_a_public_request_costs_little_memory_however_it_is_filled(world):
    status = Path(f"/proc/{world.processes['regulator'].pid}/status")

    def peak_megabytes():
        return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) >> 10

    def receipt(text):
        dispute = public_pb2.Dispute(receipt_json=text)
        return public_pb2.ChallengeRequest(dispute=dispute).SerializeToString()

    before = peak_megabytes()
    with Connection(world.regulator.root, world.public_address)._dial() as channel:
        for method, request in [
            ("Challenge", receipt("{" + ",".join(f'"{n:x}":0' for n in range(380_000)) + "}")),
            ("Challenge", receipt('{"features":[' + "{}," * 1_300_000 + "{}]}")),
            ("Submit", b"\x1a\x00" * 2_000_000),
            ("CheckTickets", b"\x12\x00" * 2_000_000),
        ]:
            with pytest.raises(grpc.RpcError, match="entries"):
                channel.unary_unary(f"/blindfair.v1.PublicService/{method}")(request)
    assert peak_megabytes() < before + 60


def parquet(frame):
    content = io.BytesIO()
    frame.write_parquet(content)
    return content.getvalue()


def test_tables_sent_without_the_sdk(world):
    cohort, ids = world.cohort(), np.random.default_rng(0).bytes(32)
    two = pl.DataFrame({"x": [1.0, 2.0]})
    wide = pl.DataFrame({f"x{column}": [1, 2] for column in range(MAX_COLUMNS + 1)})
    for rows, subjects, features, reason in [
        (MAX_ROWS + 1, ids, two, "5,000,000 rows"),
        (3, ids, two, "rows that its header announced"),
        (2, ids[:16] * 2, two, "duplicate id"),
        (2, ids, wide, "2,000 columns"),
        (2, ids, pl.select(x=pl.repeat(0, 10**7)), "one row of features"),
        (2, ids, pl.DataFrame({"x": [1.0, float("nan")]}), "NaN"),
        (2, ids, pl.DataFrame({"Sex": ["a", "b"]}), "No daemon may see"),
        (2, ids, None, "not a Parquet file"),
    ]:
        header = pb.TableHeader(cohort=cohort.name, kind=pb.TABLE_KIND_CERTIFICATION, rows=rows)
        content = b"junk" if features is None else parquet(features)
        part = pb.TablePart(subjects=subjects, features=content)
        requests = [pb.LoadTableRequest(header=header), pb.LoadTableRequest(part=part)]
        calls = world.regulator.connection.call(OperatorServiceStub)
        with pytest.raises(bf.InputError, match=reason), calls as operator:
            operator.LoadTable(iter(requests))
    assert world.modeler.certify(cohort.name, cohort.fair).people == 400
    orphans = "SELECT 1 FROM table_parts WHERE upload NOT IN (SELECT upload FROM data_tables)"
    assert not world.query("regulator", orphans)


def test_the_most_features(world):
    values = np.random.default_rng(0).integers(0, 200, (100, MAX_TERMS))
    features = pl.DataFrame(values[:, 1:])
    cohort = world.cohort(people(100))
    world.regulator.load(cohort.name, features.with_columns(cohort.table["id"]), id="id")
    encoding = fit_encoding(features)
    accepts_all = bf.Model(encoding=encoding, weights=[1] * MAX_TERMS)
    assert world.modeler.certify(cohort.name, accepts_all).verdict == "pass"
    with pytest.raises(bf.InputError, match="2,000 terms"):
        fit_encoding(pl.DataFrame(values))


def test_the_most_categories(world):
    names = [f"c{number}" for number in range(MAX_CATEGORIES + 1)]
    with pytest.raises(bf.InputError, match="255"):
        bf.Attribute(name="place", categories=names)
    attributes = [bf.Attribute(name=name, categories=names[:-1]) for name in "ab"]
    with pytest.raises(bf.InputError, match="512 groups"):
        world.open([], attributes, policy=bf.Policy(groupings=[["a", "b"]]))
    table = people(1020)
    name, invitations = world.open(table["id"], attributes, privacy=bf.Privacy(exact=True))
    bf.submit_all(invitations, [{"a": f"c{row % 255}", "b": "c254"} for row in range(1020)])
    world.modeler.load_decisions(name, table, id="id", decision="repaid")
    report = world.regulator.audit(name, bf.AuditPlan(exact=True)).report
    assert [row.people for row in report.rows] == [4] * 255 + [0] * 254 + [1020]


def test_a_full_disk(world):
    cohort, pid = world.cohort(), world.processes["regulator"].pid
    person, unlimited = bf.User(cohort.invitations[0]), resource.RLIM_INFINITY
    before = person.status().at
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, unlimited))
    try:
        with pytest.raises(bf.UnavailableError, match=r"regulator's database.*disk is full"):
            person.submit({"sex": "Male"})
        with pytest.raises(bf.UnavailableError, match="regulator"):
            world.modeler.certify(cohort.name, cohort.fair)
    finally:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert person.status().at == before
    assert world.modeler.certify(cohort.name, cohort.fair).people == 400
    assert world.regulator.cohort(cohort.name).attempts_left == 4


def test_metrics(world):
    def value(name):
        text = urllib.request.urlopen(world.metrics).read().decode()
        return float(re.search(rf'^{name}{{modeler="modeler"}} (\S+)', text, re.MULTILINE)[1])

    before = value("blindfair_submissions_total"), value("blindfair_link_bytes_total")
    cohort = world.cohort()
    job = world.regulator.audit(cohort.name)
    assert value("blindfair_submissions_total") == before[0] + 400
    eventually(lambda: value("blindfair_link_bytes_total") >= before[1] + job.bytes)
    assert value("blindfair_undelivered") == 0


def test_request_rate(world):
    _, (invitation,) = world.open(["a"])
    person = bf.User(invitation)
    with pytest.raises(bf.RefusedError, match=f"{RATE} calls a second"):
        for _ in range(100 * RATE):
            person.status()
    time.sleep(1)
    assert person.status().state == "invited"
