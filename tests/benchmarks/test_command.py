import json
import socket
import sys
import threading
import time

import numpy as np
import pytest

from benchmarks import workloads
from benchmarks.__main__ import main
from benchmarks.link import Link
from benchmarks.report import Report
from blindfair import Terms

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")


def test_a_section_runs_on_real_daemons_and_reports_what_it_measured(tmp_path, capsys):
    file = tmp_path / "figures.json"
    assert main(["scale", "--quick", "--repeats=1", "--no-spu", f"--json={file}"]) == 0
    figures = json.loads(file.read_text())
    rows = {(row["cohort"], row["job"]): row for row in figures["tables"][0]["rows"]}
    assert all(row["s"] > 0 and row["regulator MB"] > 10 for row in rows.values())
    assert sum(row["CPU s"] for row in rows.values()) > 0
    growth = rows["ten times that", "certify"]["MB sent"] / rows["large", "certify"]["MB sent"]
    assert 3 < growth < 11
    assert {target["met"] for target in figures["targets"]} == {None}
    assert "| tiny | 64 | certify |" in capsys.readouterr().out


def test_targets_are_judged_on_unrounded_figures(capsys):
    report = Report("a machine", 1, quick=False)
    for measured in (3.0, 2.9999, None):
        report.target("work", measured, "at least", 3, "×")
    report.target("work", 1.0, "under", 1, "GB")
    report.conclude()
    assert [target["met"] for target in report.targets] == [True, False, None, False]
    assert "1 met, 2 missed, 1 not judged" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("size", "accepted", "verdict"),
    [(40, (24, 30), "pass"), (40, (23, 30), "fail"), (20, (12, 15), "inconclusive")],
)
def test_the_clear_verdict(size, accepted, verdict):
    terms = Terms(name="test", attributes=[workloads.attribute("z", 2)], notice="A test.")
    decisions = np.concatenate([np.arange(size) < count for count in accepted])
    assert workloads.clear_verdict(terms, np.repeat([[1], [2]], size, 0), decisions) == verdict


def test_the_link_carries_every_byte_and_none_too_early():
    message, rate, round_trip = np.random.default_rng(0).bytes(1_000_000), 80e6, 0.1

    def answer(server):
        with server.accept()[0] as connection, connection.makefile("rb") as stream:
            connection.sendall(b"same" if stream.read(len(message)) == message else b"else")

    with socket.create_server(("127.0.0.1", 0)) as server, Link(round_trip, rate) as link:
        threading.Thread(target=answer, args=[server], daemon=True).start()
        host, port = link.to(f"127.0.0.1:{server.getsockname()[1]}", outward=True).split(":")
        start = time.perf_counter()
        with socket.create_connection((host, port)) as client, client.makefile("rb") as stream:
            client.sendall(message)
            assert stream.read(4) == b"same"
        assert time.perf_counter() - start >= round_trip + 8 * len(message) / rate  # load only adds
        traffic = link.traffic()
    assert (traffic.outward, traffic.inward) == (len(message), 4)
