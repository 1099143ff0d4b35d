from pathlib import Path

import numpy as np

import blindfair as bf
from benchmarks.simulated_months import START, Lender, Month
from blindfair.crypto import identity
from blindfair.documents.certificate import Organisation
from tests.client.certified import MODELER, REGULATOR, certify


def test_saved_documents_give_the_standing_offline(blindfair):
    parties = (Organisation.of(party.root) for party in (MODELER, REGULATOR))
    lender = Lender(np.random.default_rng(0), *parties)
    Path("regulator.pem").write_bytes(identity.to_pem(REGULATOR.root))
    policy = bf.Policy(groupings=[["sex"]], valid_days=3650)
    certify(policy=policy, valid_from=START).save("certificate.json")

    def standing(ratio):
        report = lender.report(0, Month({"Female": ratio}, people=4000)).sign(REGULATOR.signer)
        lender.history([report]).sign(REGULATOR.signer).save("history.json")
        return blindfair(
            "standing history.json --trust regulator.pem --certificate certificate.json"
        )

    broken, stale = standing(0.5), standing(1)
    assert broken.code == 1 and "Broken. Real decisions break the fairness rule." in broken.out
    assert stale.code == 6 and "Unchecked. A check of real decisions is overdue." in stale.out
    assert "Valid" in blindfair("verify history.json --trust regulator.pem").out
