"""Neural networks between real daemons: certification, receipts, challenges and cheaters."""

from contextlib import suppress

import pytest
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import blindfair as bf
from blindfair import pages
from blindfair.documents.model_signature import model_signature
from blindfair.receipt import UnprovenError
from tests.families.network_cheaters import example
from tests.system.world import AlteredWorld

EXACT = bf.Privacy(exact=True)


def fitted(table, labels):
    features = table.select("income", "skill")
    network = MLPClassifier((8, 4), solver="lbfgs", random_state=1)
    estimator = make_pipeline(StandardScaler(), network).fit(features, labels.cast(int))
    assert estimator.score(features, labels.cast(int)) > 0.95
    return bf.Model.from_sklearn(estimator, features), estimator.predict(features) == 1


def test_an_imported_network_is_certified_and_decides_and_a_challenge_verifies_it(world):
    cohort, root = world.cohort(privacy=EXACT, max_attempts=10), world.regulator.root
    unfair, _ = fitted(cohort.table, cohort.table["income"] >= 40)
    assert world.modeler.certify(cohort.name, unfair).verdict == "fail"
    model, wanted = fitted(cohort.table, cohort.table["skill"] >= 5)
    certificate = world.modeler.certify(cohort.name, model).certificate
    certificate = bf.Certificate.from_json(certificate.to_json())
    assert "layers of 8 and 4 units" in pages.to_html(certificate)

    decided = world.modeler.decide_all(cohort.table, id="id", decision=cohort.name)
    assert [one.favourable for one in decided] == wanted.tolist()
    receipt = decided[0].receipt
    assert receipt.reasons[0] == "skill"
    with pytest.raises(UnprovenError, match="challenge"):
        bf.verify_receipt(receipt, certificate, root)
    outcome = bf.Registry(world.public_address, root).challenge(receipt).outcome
    assert "regulator signed" in bf.verify_receipt(receipt, certificate, root, outcome)[-1]
    claim = bf.Claim({"income": 20, "skill": 2}, True, cohort.name)
    assert bf.User(cohort.invitations[0]).challenge(claim).outcome.result == "does-not-match"

    shifts = (certificate.network.shifts[0] - 1, *certificate.network.shifts[1:])
    other = certificate.network.model_copy(update={"shifts": shifts})
    changed = certificate.model_copy(update={"network": other})
    assert model_signature(changed.model) != model_signature(certificate.model)


def test_an_altered_modeler_gets_no_certificate_and_no_outcome_for_another_network(tmp_path):
    with AlteredWorld(tmp_path, altered=("modeler",)) as world:
        cohort = world.cohort(privacy=EXACT, max_attempts=10)
        model = bf.Model.of(example(cohort.table))
        certificate = world.modeler.certify(cohort.name, model).certificate
        features = {"income": 10, "skill": 0}
        receipt = world.modeler.decide("someone", features, decision=cohort.name).receipt
        for name in ("feeds in another weight", "moves two biases that cancel"):
            with world.alter("modeler", cheat_with_network=name):
                outcome = world.regulator.challenge(receipt).outcome
                assert (outcome.result, "failed a check" in outcome.summary) == ("no-answer", True)
                with pytest.raises(bf.JobError, match="check"):
                    world.modeler.certify(cohort.name, model)
            assert "regulator" in world.resume(cohort.name)
            for operator in (world.regulator, world.modeler):
                with suppress(bf.InputError):
                    operator.resume_challenges(certificate.id)
        assert world.regulator.challenge(receipt).outcome.result == "matches"
