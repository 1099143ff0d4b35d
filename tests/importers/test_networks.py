"""scikit-learn's MLPClassifier, against its own decisions on rows that it has not seen."""

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, StandardScaler, TargetEncoder

import blindfair as bf
from tests.importers.lending import FRESH, NO_FILE, WORDS, X, Y, imported

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
PLAIN = ["age", "ratio", "late"]


def perceptron(layers=(12, 6), **options):
    return MLPClassifier(layers, max_iter=15, learning_rate_init=0.02, random_state=0, **options)


def scaled(missing):
    imputer = SimpleImputer(missing_values=missing, add_indicator=True)
    return make_pipeline(imputer, StandardScaler())


@pytest.fixture(scope="module")
def untidy():
    steps = make_column_transformer(
        (scaled(np.nan), ["annual income", "ratio", "late"]),
        (scaled(NO_FILE), ["bureau"]),
        (KBinsDiscretizer(4, strategy="uniform"), ["age"]),
        (OneHotEncoder(handle_unknown="ignore"), [*WORDS, "insured"]),
        (TargetEncoder(), ["branch"]),
    )
    return make_pipeline(steps, perceptron()).fit(X, Y)


def test_a_pipeline_with_blanks_codes_bins_and_categories_agrees(untidy):
    model = bf.Model.from_sklearn(untidy, X)
    fresh = FRESH.assign(city=FRESH["city"].replace("York", "Unheard of"))
    assert "layers of 12 and 6 units" in model.family.architecture.describe()
    assert np.mean(model.decide(fresh) == untidy.predict(fresh)) >= 0.999
    assert np.quantile(abs(model.predict_proba(fresh) - untidy.predict_proba(fresh)), 0.999) < 0.01


@pytest.mark.parametrize("layers", [(), (8,)])
def test_the_first_class_may_be_favourable_from_a_threshold_on(layers):
    table, labels = X[PLAIN], np.where(Y, "good", "risky")
    estimator = make_pipeline(StandardScaler(), perceptron(layers)).fit(table, labels)
    model = imported(estimator, table, favourable="good", threshold=0.6)
    wanted = estimator.predict_proba(FRESH[PLAIN])[:, 0] >= 0.6
    assert 0.1 < wanted.mean() < 0.9
    assert np.mean(model.decide(FRESH) == wanted) >= 0.999


@pytest.mark.parametrize(
    ("estimator", "labels", "cause"),
    [
        (perceptron(activation="tanh"), Y, "'tanh'"),
        (perceptron(), np.column_stack([Y, 1 - Y]), "2 labels"),
        (perceptron((2,) * 9), Y, "9 hidden layers"),
    ],
)
def test_other_networks_are_refused_by_name(estimator, labels, cause):
    with pytest.raises(bf.InputError, match=cause):
        imported(estimator.fit(X[PLAIN], labels), X[PLAIN])


def test_too_few_bits_are_refused(untidy):
    with pytest.raises(bf.InputError, match="Leave out weight_bits"):
        imported(untidy, X, weight_bits=4, number_bits=3)
