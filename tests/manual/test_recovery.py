"""A modeler goes back to a backup from before its certificate and some of its decisions."""

import shutil
from pathlib import Path

import pytest

import blindfair as bf
from blindfair.pages import to_html
from blindfair.record import now
from blindfair.v1 import audit_pb2, audit_pb2_grpc
from blindfair_services.audit.bindings import Bindings
from blindfair_services.audit.protocol import binding
from blindfair_services.audit.signed_decision import SignedDecision
from blindfair_services.runtime import backup
from blindfair_services.runtime.home import Home
from tests.system.stored import opened
from tests.system.test_backups import go_back
from tests.system.world import eventually, people, threshold_model

SIGNED = {"id": "id", "decision": "repaid", "system": "screening"}


@pytest.fixture
def modeler(world, blindfair):
    yield lambda words: blindfair(words, "--home", world.home("modeler"))
    world.modeler.recover_decisions(complete=True)


def save(receipts, path):
    Path(path).write_text("".join(f"{one.model_dump_json()}\n" for one in receipts))


def test_the_model_restores_its_opening_for_no_attempt(world, modeler, tmp_path):
    cohorts = [world.cohort(), world.cohort()]
    names, model = [cohort.name for cohort in cohorts], cohorts[0].fair
    backup.back_up(Home(world.home("modeler")), tmp_path / "backup")
    certificates = [world.modeler.certify(name, model).certificate for name in names[:1]]
    other = threshold_model(cohorts[1].table, "skill", 4)
    certificates += [world.modeler.certify(names[1], other).certificate for _ in range(2)]
    assert not set(certificates[1].commitments) & set(certificates[2].commitments)
    features = cohorts[0].features(0)
    receipt = world.modeler.decide("someone", features, decision=names[0], prove=False).receipt
    go_back(world, "modeler", tmp_path / "backup")
    eventually(lambda: certificates[-1].id in [one.id for one in world.modeler.certificates()])

    with pytest.raises(bf.RefusedError, match="recover model"):
        world.modeler.prove(receipt)
    cohorts[0].unfair.save("wrong.json")
    modeler("recover model wrong.json").refused(2, "the very file")
    model.save("model.json")
    assert certificates[0].id in modeler("recover model model.json").out
    bf.verify_receipt(world.modeler.prove(receipt), certificates[0], world.regulator.root)
    assert world.regulator.challenge(receipt).outcome.result == "matches"

    with pytest.raises(bf.RefusedError, match="No attempt was used"):
        world.modeler.certify(names[1], other)
    made = world.modeler.decide("someone", features, decision=names[1]).receipt
    bf.verify_receipt(made, certificates[2], world.regulator.root)
    assert [len(world.regulator.cohort(name).ledger) for name in names] == [1, 2]


def test_a_report_shows_the_gap_until_receipts_have_restored_the_log(world, modeler, tmp_path):
    cohort = world.cohort(people(1200), privacy=bf.Privacy(epsilon=10))
    name, table = cohort.name, cohort.table
    certificate = world.modeler.certify(name, cohort.fair).certificate
    # A second cohort for this kind of decision, so that decisions pass through the queue.
    second, _ = world.open(["nobody"], decisions=[name])

    def decide(rows):
        made = world.modeler.decide_all(rows, id="id", decision=name, prove=False)
        return [one.receipt for one in made]

    def audit(**period):
        plan = bf.AuditPlan(certificate=certificate.id, budget=0.1, **period)
        return world.regulator.audit(name, plan).report

    early = decide(table[:1000])
    backup.back_up(Home(world.home("modeler")), tmp_path / "backup")
    late = decide(table[1000:])
    world.modeler.sign_decisions(name, table[:5], **SIGNED)
    go_back(world, "modeler", tmp_path / "backup")

    report = audit()
    (gap,) = report.live.gaps
    assert (report.people, report.live.rule_finding, gap.closed) == (1000, "unclear", False)
    assert gap.since <= late[0].date and late[-1].date < gap.until < now()
    assert "lost its log of decisions" in to_html(report) and "still holds on" not in to_html(
        report
    )

    with pytest.raises(bf.RefusedError):  # all of this system's decisions were lost
        world.regulator.audit(name, bf.AuditPlan(system="screening"))
    eventually(lambda: "recover decisions" in str(world.modeler.jobs()[0].error))

    save([*early[-5:], *late[:50], late[50].model_copy(update={"subject": "x"})], "bad.jsonl")
    modeler("recover decisions bad.jsonl --complete").refused(2, "Line 56 of bad.jsonl")
    save([*early[-5:], *late[:50]], "some.jsonl")
    some = modeler("recover decisions some.jsonl --json").json
    assert (some["receipts"], some["restored"]) == (55, 50)
    assert {name, second} <= set(some["incomplete"])

    save(early + late[:-1], "most.jsonl")
    late[-1].save("last.json")
    said = modeler("recover decisions most.jsonl last.json --complete").out
    assert said == "Restored 150 of 1,200 receipts.\nNo gap is open in the log.\n"
    report = audit()
    assert (report.people, report.live.rule_finding) == (1200, "holds")
    assert any("put every decision back" in note for note in report.notes)
    before, after = world.regulator.challenge(late[7]).outcome.audits
    assert (before.result, after.result) == ("left-out", "counted")
    assert "lost its log" in before.sentence


def test_an_audit_that_the_modeler_lost_can_still_be_checked(world, modeler, tmp_path):
    name, invitations = world.open((table := people(40))["id"], privacy=bf.Privacy(exact=True))
    backup.back_up(Home(world.home("modeler")), tmp_path / "backup")
    bf.submit_all(invitations, table.select("sex").iter_rows(named=True))
    receipts = world.modeler.sign_decisions(name, table, **SIGNED)
    world.regulator.audit(name, bf.AuditPlan(system="screening"))
    (later,) = world.modeler.sign_decisions(name, table[:1], **SIGNED)
    go_back(world, "modeler", tmp_path / "backup")

    assert world.regulator.challenge(receipts[0]).outcome.result == "counted"
    opposite = "unfavourable" if receipts[1].favourable else "favourable"
    signer = Home(world.home("modeler")).key("signer").as_signer()
    flipped = receipts[1].model_copy(update={"decision": opposite}).sign(signer)
    assert world.regulator.challenge(flipped).outcome.result == "not-counted"

    with opened(world, "regulator") as store:
        bindings = Bindings(store.database)
        (audit,) = SignedDecision.by(receipts[0]).audits(bindings)
        row = bindings.kept(audit, receipts[0].subject)
    _, deposited = binding.split_regulator(row, audit.slots, audit.index_bits)

    def show(receipt):
        request = audit_pb2.ShowCountedRequest(
            audit=audit.id,
            outside_receipt_json=receipt.to_json(),
            cohort=bytes.fromhex(audit.cohort_id),
            deposited_audit=audit.deposited,
            deposited_binding=deposited,
        )
        with world.connection("regulator", "modeler").call(audit_pb2_grpc.BindingServiceStub) as to:
            return to.ShowCounted(request)

    assert show(receipts[0]).hashes
    for other in receipts[1], later:  # another person's, and one that the audit does not cover
        with pytest.raises(bf.BlindfairError):
            show(other)


def test_receipts_restore_nobody_who_withdrew_and_reveal_a_loss(world, modeler, tmp_path):
    cohort = world.cohort(people(60))
    name, table, users = cohort.name, cohort.table, list(map(bf.User, cohort.invitations))
    receipts = world.modeler.sign_decisions(name, table[:30], **SIGNED)
    world.stop("modeler")
    shutil.copytree(world.home("modeler"), tmp_path / "copy")
    world.revive()
    receipts += world.modeler.sign_decisions(name, table[30:], **SIGNED)
    world.stop("modeler")
    shutil.rmtree(world.home("modeler"))
    shutil.copytree(tmp_path / "copy", world.home("modeler"))
    world.revive()
    for row in 0, 1, 58, 59:
        users[row].withdraw()
    for row in 1, 59:
        users[row].submit({"sex": "Male"})
    eventually(lambda: not users[59].status().pending)

    first, again = (world.modeler.recover_decisions(receipts) for _ in range(2))
    assert (first.restored, again.restored, again.incomplete) == (30, 0, (name,))
    report = world.regulator.audit(name, bf.AuditPlan(system="screening")).report
    assert (report.people, report.live.withdrawn, len(report.live.open_gaps)) == (56, 4, 1)
