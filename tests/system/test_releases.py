"""What each release stored still opens, whole."""

from dataclasses import replace
from pathlib import Path

import pytest

import blindfair as bf
from blindfair.crypto.identity import PARTIES
from blindfair.encoding.schema import Schema
from blindfair.people.link import Link
from blindfair.people.web_connection import WebConnection
from blindfair_services.runtime import backup
from tests.system.world import World, people

RELEASES = sorted(path.parent for path in Path(__file__).parents[1].glob("fixtures/*/model.json"))
WITH_TREES = RELEASES[1:]
MONITORED = RELEASES[2:]


def test_every_release_is_kept():
    assert [release.name for release in RELEASES] == ["0.1.0", "0.2.0", "0.3.0"]


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_documents(release):
    root, table = bf.load_root(release / "regulator.pem"), people(200)
    receipt = bf.Receipt.load(release / "receipt.json")
    bf.verify_receipt(receipt, bf.Certificate.load(release / "certificate.json"), root)
    assert (receipt.subject, receipt.decision) == ("007", "unfavourable")
    bf.Outcome.load(release / "outcome.json").verify(root)
    bf.AuditReport.load(release / "audit.json").check_signature(root, "regulator")
    assert bf.Frontier.load(release / "frontier.json").people == 199
    decisions = bf.Model.load(release / "model.json").decide(table)
    assert decisions.tolist() == (table["skill"] >= 5).to_list()


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_keys_and_databases(release, tmp_path):
    for party in PARTIES:
        backup.restore(release / f"{party}.tar.gz", tmp_path / party).renew()
    with World(tmp_path) as world:
        modeler, regulator = world.modeler, world.regulator
        for operator in (modeler, regulator):
            (cohort,) = operator.cohorts()
            left = 0.5 if release in MONITORED else 0.6  # by each release's default for an audit
            assert (cohort.submissions, cohort.budget_left, cohort.attempts_left) == (199, left, 4)
            assert [job.state for job in operator.jobs()] == ["done"] * 3
        assert modeler.jobs()[-1].frontier == bf.Frontier.load(release / "frontier.json")
        stored = bf.Receipt.load(release / "receipt.json")
        proved = modeler.prove(stored.model_copy(update={"proof": None}))
        bf.verify_receipt(proved, regulator.certificates()[0], regulator.root)

        invitation = bf.Invitation.parse((release / "invitation.txt").read_text())
        moved = replace(invitation.cohort_address, address=world.public_address)
        bf.User(replace(invitation, cohort_address=moved)).submit({"sex": "Male"})
        name = cohort.terms.name
        (newcomer,) = regulator.invite(name, ["newcomer"])
        shown = WebConnection(Link.parse(newcomer.link).cohort_address).briefing.explanation
        if cohort.terms.explanation is None:  # later terms hold their own
            assert shown.facts == cohort.terms.plain_notice.facts
        report = regulator.audit(name, bf.AuditPlan(exact=True)).report
        assert [row.people for row in report.rows] == [99, 100]
        certified = modeler.certify(name, bf.Model.load(release / "model.json"))
        assert (certified.verdict, certified.people) == ("pass", 199)
        assert modeler.train(name).people == 199


@pytest.mark.parametrize("release", WITH_TREES, ids=lambda path: path.name)
def test_trees_rulings_and_logged_decisions(release, tmp_path):
    folder, table = release / "trees", people(200)
    root, model = bf.load_root(folder / "regulator.pem"), bf.Model.load(folder / "model.json")
    receipt, certificate = (
        bf.Receipt.load(folder / "receipt.json"),
        bf.Certificate.load(folder / "certificate.json"),
    )
    bf.verify_receipt(receipt, certificate, root, bf.Outcome.load(folder / "outcome.json"))
    bf.AuditReport.load(folder / "audit.json").check_signature(root, "regulator")
    bf.OutsideOutcome.load(folder / "outside-outcome.json").verify(root)
    assert model.decide(table).tolist() == (table["skill"] >= 5).to_list()
    assert bf.Model.load(folder / "scorecard.json").score(table, table["repaid"]) > 0.5

    for party in PARTIES:
        backup.restore(folder / f"{party}.tar.gz", tmp_path / party).renew()
    with World(tmp_path) as world:
        modeler, regulator, name = world.modeler, world.regulator, certificate.cohort.name
        assert modeler.schema(name) == Schema.from_json((folder / "schema.json").read_text())
        for stored in (receipt, bf.OutsideReceipt.load(folder / "outside-receipt.json")):
            assert [one.result for one in regulator.challenge(stored).outcome.audits] == ["counted"]
        fresh = modeler.decide("007", {"income": 3, "skill": 9}).receipt
        assert regulator.challenge(fresh).outcome.result == "matches"
        assert modeler.certify(name, model).verdict == "pass"  # so the revocation is still lifted


@pytest.mark.parametrize("release", MONITORED, ids=lambda path: path.name)
def test_networks_monitoring_links_and_tokens(release, tmp_path):
    folder = release / "monitored"
    root, receipt = bf.load_root(folder / "regulator.pem"), bf.Receipt.load(folder / "receipt.json")
    certificate = bf.Certificate.load(folder / "certificate.json")
    bf.verify_receipt(receipt, certificate, root, bf.Outcome.load(folder / "outcome.json"))
    assert certificate.held and receipt.labels["skill"] == "Skill"
    assert bf.Model.load(folder / "model.json").reason_table == certificate.reason_table
    bf.SpotCheck.load(folder / "spot-check.json").verify(root)
    history = bf.MonitoringHistory.load(folder / "history.json")
    assert history.reports == [bf.MonitoringReport.load(folder / "report.json")]
    assert bf.standing_of(history, root, certificate, at=history.issued).finding != "unchecked"

    for party in PARTIES:
        backup.restore(folder / f"{party}.tar.gz", tmp_path / party).renew()
    token = (folder / "token.txt").read_text().strip()
    assert bf.Credentials(tmp_path / "modeler").holder_of(token) == ("loans", "decide")
    with World(tmp_path) as world:
        assert world.regulator.history(certificate.id).reports[0] == history.reports[0]
        assert world.regulator.challenge(receipt).outcome.result == "matches"
        invitation = bf.Invitation.parse((folder / "invitation.txt").read_text())
        moved = replace(invitation.cohort_address, address=world.public_address)
        assert bf.User(replace(invitation, cohort_address=moved)).status().state == "submitted"
        assert world.modeler.hand_off(certificate.cohort.name, "newcomer")
