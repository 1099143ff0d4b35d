"""A suspension shows in the logs, a metric and the health check."""

import json
from unittest.mock import patch
from urllib.request import urlopen

import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from typer.testing import CliRunner

import blindfair as bf
from blindfair_services.cli import setup
from blindfair_services.cohorts.suspensions import Suspensions
from blindfair_services.local import free_ports
from blindfair_services.runtime.log import Log
from tests.system.stored import opened
from tests.system.test_trees import certify, receipt_for
from tests.system.world import AlteredWorld, eventually


@pytest.fixture(scope="module")
def shared_world(tmp_path_factory):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    folder = tmp_path_factory.mktemp("monitoring")
    with AlteredWorld(folder, ["modeler"], regulator={"metrics_listen": address}) as started:
        started.metrics_url = f"http://{address}/metrics"
        yield started


def health(world, *options):
    ran = CliRunner().invoke(
        setup.app, ["health", "--home", str(world.home("regulator")), *options]
    )
    assert ran.exit_code == 0
    return ran.output


def metric(world, what):
    with urlopen(world.metrics_url) as page:
        (line,) = (one for one in page if f'{{modeler="modeler",what="{what}"}}' in one.decode())
    return float(line.split()[1])


def test_suspended_challenges_are_counted_in_the_metric(world):
    cohort, _, certificate = certify(world)
    assert metric(world, "challenges") == 0
    with world.alter("modeler", lie=True):
        assert (
            world.regulator.challenge(receipt_for(world, cohort, 1)).outcome.result == "no-answer"
        )
    eventually(lambda: metric(world, "challenges") == 1)
    world.regulator.resume_challenges(certificate.id)
    eventually(lambda: metric(world, "challenges") == 0)


def test_a_suspension_shows_everywhere_and_leaves_the_daemon_serving(world):
    def shown():
        return json.loads(health(world, "--json"))["suspended"], metric(world, "cohorts")

    cohort = world.cohort()
    assert shown() == ([], 0)
    with world.alter("modeler", disagree=True), pytest.raises(bf.JobError):
        world.modeler.certify(cohort.name, cohort.fair)
    assert shown() == (["cohorts"], 1)
    assert "blindfair cohort list" in health(world)
    lines = world.log("regulator").read_text().splitlines()
    (warning,) = (json.loads(line) for line in lines if "cohort suspended" in line)
    assert (warning["level"], warning["cohort"]) == ("warning", cohort.name)
    with world.regulator.connection.call(health_pb2_grpc.HealthStub) as stub:
        assert stub.Check(health_pb2.HealthCheckRequest()).status == 1
    world.resume(cohort.name)
    assert shown() == ([], 0)


def test_a_suspension_that_could_not_be_written_is_written_later(world):
    name, _ = world.open(["a"])
    with opened(world, "regulator") as store:
        suspensions = Suspensions(store.database, Log(store.database))
        with patch.object(store.database, "write", side_effect=bf.UnavailableError("Disk full.")):
            suspensions.suspend(name, "job", "for a test")
            assert name in suspensions.cohorts()
        with suspensions.background:
            eventually(lambda: world.regulator.cohort(name).suspension)
    logged = [event.action for event in world.regulator.log() if name in event.details.values()]
    assert logged.count("suspend cohort") == 1
    world.resume(name)
