"""What an operator is told of a long certification."""

import sys
from types import SimpleNamespace

import pytest
import typer

import blindfair as bf
from blindfair.operators import job
from blindfair.v1.job_pb2 import JobStatus
from blindfair_services.cli import certification


def test_a_long_job_states_its_size_and_can_be_declined_at_no_cost(world, blindfair, monkeypatch):
    cohort = world.cohort()
    cohort.fair.save("model.json")
    words = f"certify {cohort.name} model.json --home {world.home('modeler')} --json"
    said = blindfair(words)
    estimate = world.modeler.estimate_traffic(cohort.name, cohort.fair)
    assert said.err == "" and estimate == pytest.approx(said.json["bytes"], rel=0.5)

    def decline(*_, **__):
        raise typer.Abort

    monkeypatch.setattr(bf.Modeler, "estimate_traffic", lambda *_: 24 * 10**9)
    terminal = SimpleNamespace(isatty=lambda: True)
    monkeypatch.setattr(certification, "sys", SimpleNamespace(stdin=terminal, stderr=terminal))
    monkeypatch.setattr(typer, "confirm", decline)
    said = blindfair(words)
    assert "24.0 GB" in said.err and "32 minutes at 100 Mbit/s" in said.err
    assert said.code not in (0, 1) and len(world.modeler.cohort(cohort.name).ledger) == 1

    monkeypatch.setattr(certification, "sys", sys)
    assert "24.0 GB" in blindfair(words).err and len(world.modeler.cohort(cohort.name).ledger) == 2


def test_the_time_left_follows_the_speed_so_far(world, monkeypatch):
    steps = [(0, 0), (50, 0.2), (60, 0.4), (80, 0.8)]
    clock, seen = SimpleNamespace(perf_counter=None), []

    def follow(_):
        for at, progress in steps:
            clock.perf_counter = lambda at=at: at
            yield SimpleNamespace(status=JobStatus(state="running", progress=progress))

    monkeypatch.setattr(job, "time", clock)
    monkeypatch.setattr(job, "OperatorServiceStub", lambda _: SimpleNamespace(FollowJob=follow))
    followed = job.Job(world.modeler.connection, JobStatus())
    followed._follow(lambda now: seen.append(now.seconds_left))
    assert seen == [None, None, pytest.approx(30), pytest.approx(10)]
