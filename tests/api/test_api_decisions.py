"""Deciding and signing over HTTP, between real daemons."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from urllib.request import ProxyHandler, build_opener

import polars as pl
import pytest

import blindfair as bf
from blindfair.receipt.link import read_link
from blindfair.record import now
from tests.api.conftest import REASONS
from tests.system import stored
from tests.system.world import threshold_model

REFUSED = {"skill": 0, "home": "rent"}


def logged(world, **details):
    """How many decisions the operators' log counts."""
    return sum(
        int(entry.details["count"])
        for entry in world.modeler.log()
        if entry.action in ("decide", "sign") and details.items() <= dict(entry.details).items()
    )


def test_a_decision_is_the_models_and_a_challenge_proves_it(world, api, loans):
    reply = api.decide(loans.name, REFUSED | {"sex": "Female"})
    receipt = reply.receipt
    assert (reply.json["favourable"], receipt.proof) == (False, None)
    assert receipt.features == {"skill": "0", "home": "rent"}
    assert reply.json["reasons"] == REASONS
    assert reply.json["link"].startswith(f"{world.web_url}receipt#")
    assert bf.Receipt.from_json(read_link(reply.json["link"])) == receipt
    ruling = bf.Registry(world.public_address, world.regulator.root).challenge(receipt)
    assert ruling.outcome.result == "matches"


@pytest.mark.parametrize("name", ["skill", "home"])
def test_a_json_value_is_the_cell_that_the_sdk_and_a_table_read(world, api, loans, name):
    written = [
        "1",
        "1.0",
        "1e0",
        "10E-1",
        '"1"',
        '" 1.0 "',
        "true",
        '"TRUE"',
        "false",
        "2.50",
        "-0",
    ]
    written += ["-0.0", "1.0E7", "1e-7", "9007199254740993", "null", '""', '"own"', '"1,200"']
    modeler, decided = world.modeler, 0
    for text in written:
        features = {"skill": 3, "home": "own", name: "?"}
        body = json.dumps({"kind": loans.name, "subject": "A-1", "features": features})
        reply = api.call("/v1/decisions", body.replace('"?"', text))
        features[name] = json.loads(text)
        try:
            expected = modeler.decide("A-1", features, decision=loans.name, prove=False)
        except bf.InputError:
            assert reply.problem(422, "invalid") == [f"/features/{name}"]
            continue
        assert reply.receipt.features == expected.receipt.features
        assert reply.json["remarks"] == expected.remarks
        table = {column: [value] for column, value in features.items()}
        assert reply.json["favourable"] == expected.favourable == loans.model.decide(table)[0]
        decided += 1
    assert decided >= len(written) - 2


def test_callers_at_once_each_get_their_own_answer_and_are_all_audited(world, api):
    cohort = world.cohort()
    certificate = world.modeler.certify(cohort.name, cohort.fair).certificate

    def ask(row):
        features = cohort.features(row) | ({"skill": "high"} if row % 10 == 3 else {})
        return api.decide(cohort.name, features, cohort.table["id"][row], key=f"{cohort.name}{row}")

    with ThreadPoolExecutor(16) as callers:
        rows = [row for row in range(100) for _ in "ab"]
        replies = list(callers.map(ask, rows))
    for row, reply in zip(rows, replies, strict=True):
        if row % 10 == 3:
            assert reply.problem(422, "invalid") == ["/features/skill"]
        else:
            assert reply.receipt.subject == cohort.table["id"][row]
            assert reply.json["favourable"] == (cohort.table["skill"][row] >= 5)
            assert reply.json == replies[2 * row].json
    assert logged(world, certificate=certificate.id) == 90
    world.kill("modeler")  # all that was answered is on the disk
    world.revive()
    plan = bf.AuditPlan(certificate=certificate.id, exact=True)
    report = world.regulator.audit(cohort.name, plan).report
    answered = cohort.table[[row for row in range(100) if row % 10 != 3]]
    rates = answered.group_by("sex").agg((pl.col("skill") >= 5).mean()).rows()
    assert {row.group: row.rate for row in report.rows} == pytest.approx(dict(rates))


def test_a_key_gives_the_first_receipt_after_a_crash_and_a_new_model(world, api):
    cohort = world.cohort()
    first = world.modeler.certify(cohort.name, cohort.fair).certificate
    features, key = {"income": 30, "skill": 2}, cohort.name
    assert api.decide(cohort.name, {"income": 30}, key=key).status == 422  # this uses no key
    made = api.decide(cohort.name, features, key=key)
    world.kill("modeler")
    world.revive()
    world.modeler.certify(cohort.name, threshold_model(cohort.table, "skill", 1))
    assert api.decide(cohort.name, {"skill": 2.0, "income": "30"}, key=key).json == made.json
    assert (made.json["favourable"], logged(world, certificate=first.id)) == (False, 1)
    assert made.json["reasons"] == [
        {"feature": "skill", "label": None, "code": None, "sentence": None}
    ]
    assert api.decide(cohort.name, features).json["favourable"]

    api.decide(cohort.name, features | {"skill": 3}, key=key).problem(422, "key-reused")
    api.decide(cohort.name, features, "A-2", key=key).problem(422, "key-reused")
    outside = {"cohort": cohort.name, "system": "Ranker", "subject": "A-1", "favourable": True}
    api.call("/v1/outside-decisions", outside, key=key).problem(422, "key-reused")


def test_of_two_different_requests_at_once_under_one_key_only_one_is_logged(world, api, loans):
    def sign(number):
        body = {"cohort": loans.name, "system": f"Racer {number % 4}", "subject": "A-1"}
        return api.call("/v1/outside-decisions", body | {"favourable": True}, key=f"r{number // 4}")

    before = logged(world, cohort=loans.name)
    with ThreadPoolExecutor(8) as callers:
        refused = [reply for reply in callers.map(sign, range(40)) if reply.status != 200]
    assert [reply.problem(422, "key-reused") for reply in refused] == [[]] * 30
    assert logged(world, cohort=loans.name) - before == 10


def test_a_revoked_certificate_decides_nothing(world, api):
    cohort = world.cohort()
    world.regulator.revoke(
        world.modeler.certify(cohort.name, cohort.fair).certificate.id, "A test."
    )
    world.regulator.audit(cohort.name)  # every job first delivers what is waiting
    reply = api.decide(cohort.name, cohort.features(0))
    reply.problem(409, "refused")
    assert "revoked" in reply.json["detail"]
    assert not api.call(f"/v1/model?kind={cohort.name}").json["in_force"]


def test_another_systems_decision_is_signed_once(world, api, loans):
    body = {"cohort": loans.name, "system": "Ranker", "subject": "A-1", "favourable": True}
    body["job_category"] = "Clerk"
    first, again = (api.call("/v1/outside-decisions", body, key="outside").json for _ in "ab")
    receipt = bf.OutsideReceipt.from_json(json.dumps(first["receipt"]))
    receipt.verify(world.modeler.root)
    assert (receipt.favourable, receipt.job_category, again) == (True, "Clerk", first)
    assert logged(world, cohort=loans.name, system="Ranker") == 1
    unknown = api.call("/v1/outside-decisions", body | {"cohort": "none"})
    assert unknown.problem(422, "invalid") == ["/cohort"]
    guessed = api.call("/v1/outside-decisions", body | {"favourable": "false"})
    assert guessed.problem(422, "invalid") == ["/favourable"]


def test_the_live_models_features_are_described(api, loans):
    model = api.call(f"/v1/model?kind={loans.name}").json
    assert (model["certificate"], model["in_force"]) == (loans.certificate.id, True)
    skill, home = model["features"]
    assert (skill["name"], skill["type"], skill["low"], skill["high"]) == ("skill", "number", 0, 9)
    assert (home["type"], home["categories"]) == ("category", ["", "1", "2.5", "own", "rent"])
    assert api.call("/v1/model?kind=none").problem(409, "refused") == ["/kind"]


def test_it_works_while_the_regulator_is_down(world, api, loans):
    api.decide(loans.name, REFUSED)
    world.kill("regulator")
    world.kill("coordinator")
    world.restart("modeler")
    assert "#" in api.decide(loans.name, REFUSED).json["link"]
    assert api.call(f"/v1/model?kind={loans.name}").status == 200
    made = api.call("/v1/hand-offs", {"subject": "A-9"}).json
    assert now() < datetime.fromisoformat(made["expires"]) <= now() + timedelta(hours=1)
    assert api.call("/v1/hand-offs", {"subject": "A-9", "cohort": "none"}).problem(
        422, "invalid"
    ) == ["/cohort"]
    world.revive()
    bf.User(made["link"]).submit({"sex": "Female"})
    assert bf.User(world.regulator.invite(loans.name, ["A-9"])[0]).status().state == "submitted"


def test_logs_metrics_and_the_disk_hold_no_feature_subject_key_or_token(world, api, loans):
    secret = "hush-hush"
    replies = [
        api.decide(loans.name, {"skill": 1, "home": secret}, secret, key=secret),
        api.decide(loans.name, {"skill": secret, "home": [secret]}, f"{secret} "),
        api.decide(loans.name, {"skill": secret, "home": "own"}),
        api.call("/v1/decisions", f'{{"subject": "{secret}'),
        api.call(f"/v1/decisions/{secret}?{secret}"),
        api.call("/v1/model", headers={"Authorization": f"Bearer {secret}"}),
    ]
    assert [reply.status for reply in replies] == [200, 422, 422, 400, 404, 401]
    metrics = build_opener(ProxyHandler({})).open(world.metrics_url).read().decode()
    for path, status in ("/v1/decisions", 200), ("/v1/decisions", 422), ("other", 404):
        assert f'blindfair_api_seconds_count{{path="{path}",status="{status}"}}' in metrics
    seen = metrics + world.log("modeler").read_text() + str([one.json for one in replies[1:]])
    seen += stored.everything(world.home("modeler")).decode("latin-1")
    assert secret not in seen and api.token not in seen
