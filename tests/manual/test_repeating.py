"""`decide` and `sign` check a table first. After any other break, they can just be run again."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

import blindfair as bf
from blindfair import files
from blindfair.audit.source import MAX_JOB_CATEGORIES
from blindfair.encoding import Encoding
from blindfair.operators import audits, decisions
from blindfair.v1 import audit_pb2, audit_pb2_grpc
from tests.system.world import people

ROWS = 25


@pytest.fixture(scope="module")
def certified(world):
    cohort = world.cohort()
    world.modeler.certify(cohort.name, cohort.fair)
    return cohort.name


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(audits, "MAX_BATCH", 10)
    monkeypatch.setattr(decisions, "_BATCH_ROWS", 10)
    monkeypatch.setattr(decisions, "_PROVED_ROWS", 4)


@pytest.fixture(params=["decide", "sign"])
def command(request, world, certified, blindfair):
    people(ROWS).write_csv("people.csv")
    words = {
        "decide": f"decide --table people.csv --kind {certified} --out .",
        "sign": f"sign {certified} people.csv --system screening --decision repaid",
    }[request.param]
    return lambda: blindfair(words, "--home", world.home("modeler"))


@pytest.fixture
def logged(world, certified):
    """How many decisions the cohort's log has gained in this test."""
    cohort = world.query("modeler", "SELECT id FROM cohorts WHERE name = ?", certified)[0][0]

    def count():
        return world.query("modeler", "SELECT count(*) FROM decisions WHERE cohort = ?", cohort)[0][
            0
        ]

    before = count()
    return lambda: count() - before


def written():
    return [json.loads(line) for line in Path("receipts.jsonl").read_text().splitlines()]


def interrupt(done):
    raise KeyboardInterrupt


@pytest.mark.parametrize("id", ["a\tb", "x" * 201])
def test_a_faulty_id_in_the_last_row_is_named_before_anything_is_logged(command, logged, id):
    table = people(ROWS)
    table[ROWS - 1, "id"] = id
    table.write_csv("people.csv")
    command().refused(2, f"Row {ROWS} of column 'id'")
    assert logged() == 0


def test_a_category_with_two_readings_is_named_before_anything_is_decided(world):
    band = pl.when(pl.col("skill") >= 5).then(pl.lit("1200")).otherwise(pl.lit("5"))
    cohort = world.cohort(people().with_columns(band=band))
    column = {"kind": "category", "name": "band", "reference": "5", "categories": ["1200"]}
    model = bf.Model(encoding=Encoding(columns=[column]), weights=[-1, 2])
    world.modeler.certify(cohort.name, model)
    table = cohort.table[:ROWS]
    table[20, "band"], table[22, "band"] = "7", "1,200"
    done = []
    with pytest.raises(bf.InputError, match=r"Row 23: .*two readings"):
        world.modeler.decide_all(table, id="id", decision=cohort.name, progress=done.append)
    assert not done


def test_too_many_job_categories_in_a_later_batch_are_refused_first(world, certified, logged):
    def sign(jobs):
        table = people(len(jobs)).with_columns(job=pl.Series(jobs))
        columns = {"id": "id", "decision": "repaid", "job_category": "job"}
        world.modeler.sign_decisions(certified, table, system="jobs", **columns)

    sign([f"Job {number}" for number in range(MAX_JOB_CATEGORIES)])
    with pytest.raises(bf.InputError, match="job categories"):
        sign(["Job 1"] * 20 + ["One too many"])
    assert logged() == MAX_JOB_CATEGORIES


def test_receipts_that_could_not_be_written_come_with_the_next_run(command, logged, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(files.os, "fsync", full_disk)
        command().refused(2, "No space left")
    assert command().code == 0
    first = written()
    assert ([one["subject"] for one in first], logged()) == (people(ROWS)["id"].to_list(), ROWS)

    assert command().code == 0  # everyone applies again
    assert logged() == 2 * ROWS
    assert min(one["date"] for one in written()) > max(one["date"] for one in first)


def test_a_table_is_finished_after_the_daemon_was_killed(world, certified, logged):
    table, modeler = people(ROWS, seed=1), world.modeler
    columns = {"id": "id", "decision": "repaid", "system": "screening"}
    receipts = modeler.iter_signed_decisions(certified, table, **columns)
    early = [next(receipts) for _ in range(10)]
    world.kill("modeler")
    with pytest.raises(bf.UnavailableError, match="repeat this step"), modeler.delivering():
        next(receipts)
    world.revive()
    again = world.modeler.sign_decisions(certified, table, **columns)
    assert (again[:10], len(again), logged()) == (early, ROWS, ROWS)


def test_the_repeat_may_cut_the_table_otherwise(world, certified, logged):
    table, modeler = people(ROWS, seed=2), world.modeler
    with pytest.raises(KeyboardInterrupt):
        modeler.decide_all(table, id="id", decision=certified, progress=interrupt)
    made = modeler.decide_all(table, id="id", decision=certified, prove=False)
    assert ([one.favourable for one in made], logged()) == ((table["skill"] >= 5).to_list(), ROWS)


def test_a_second_application_inside_one_block_is_logged(world, certified, logged):
    modeler, dates = world.modeler, []

    def apply_twice(fail):
        with modeler.delivering():
            for _ in range(2):
                made = modeler.decide("again", {"income": 1, "skill": 7}, decision=certified)
                dates.append(made.receipt.date)
            if fail:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        apply_twice(fail=True)
    apply_twice(fail=False)
    assert (dates[0] < dates[1], dates[2:], logged()) == (True, dates[:2], 2)


def test_a_key_spares_only_the_very_same_rows_from_the_log(world, certified, logged):
    def sign(favourable):
        request = audit_pb2.SignDecisionsRequest(
            cohort=certified, system="screening", idempotency_key=b"key"
        )
        request.decisions.add(subject="a", favourable=True)
        request.decisions.add(subject="b", favourable=favourable)
        with world.modeler.connection.call(audit_pb2_grpc.SigningServiceStub) as modeler:
            return tuple(modeler.SignDecisions(request).receipts_json)

    with ThreadPoolExecutor(8) as pool:
        (at_once,) = set(pool.map(sign, [True] * 8))
    assert logged() == 2
    assert (sign(False)[0], logged()) == (at_once[0], 3)
