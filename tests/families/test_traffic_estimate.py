"""A family's estimate of its traffic, against what its protocol sends."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import blindfair as bf
from benchmarks.sections.trees import _ragged, ensemble
from blindfair.families.opened import commit
from blindfair_services.engine.channel import Channel
from tests.families.secure import secure_scores

TABLE = pl.DataFrame(np.random.default_rng(0).normal(size=(1024, 14)))
LABELS = (TABLE.sum_horizontal() > 0).to_numpy()


def imported(estimator):
    return bf.Model.from_sklearn(estimator.fit(TABLE, LABELS), TABLE)


MODELS = {
    "linear": lambda: imported(LogisticRegression()),
    "trees": lambda: ensemble(TABLE, [_ragged(32, seed) for seed in range(20)]),
    "network": lambda: imported(MLPClassifier((16, 8), solver="lbfgs", alpha=5, random_state=0)),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", MODELS)
def test_an_estimate_is_within_a_tenth(name, monkeypatch):
    family, sent, send = MODELS[name]().family, [], Channel.send

    def counted(channel, label, message):
        sent.append(memoryview(message).nbytes)
        send(channel, label, message)

    monkeypatch.setattr(Channel, "send", counted)
    secure_scores(*commit(family), family.architecture.read(TABLE))
    assert family.architecture.score_traffic(len(TABLE)) == pytest.approx(sum(sent), rel=0.1)
