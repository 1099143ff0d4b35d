"""What cannot be imported is refused, with its true cause."""

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from blindfair.errors import InputError
from blindfair.importers import conversion, from_estimator
from tests.importers.lending import X, Y

PLAIN = X[["age", "ratio", "late"]]
SMALL = {"n_estimators": 3, "n_jobs": 1}


def tree():
    return DecisionTreeClassifier(max_depth=4, random_state=0)


class Overridden(DecisionTreeClassifier):
    def predict(self, table):
        return super().predict(table) & (table["age"] > 25).to_numpy()


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (make_pipeline(PCA(2), tree()), "combines the columns 'age', 'ratio'"),
        (make_pipeline(FunctionTransformer(lambda own: own.rank()), tree()), "light of the others"),
        (CalibratedClassifierCV(tree(), cv=2), "ensemble=False"),
        (VotingClassifier([("a", tree()), ("b", LogisticRegression())]), "VotingClassifier cannot"),
        (GradientBoostingClassifier(n_estimators=2, init=LogisticRegression()), "without init"),
        (lightgbm.LGBMClassifier(linear_tree=True, verbose=-1, **SMALL), "without linear_tree"),
        (lightgbm.LGBMRegressor(verbose=-1, **SMALL), "two classes"),
        (xgboost.XGBClassifier(booster="gblinear", **SMALL), "linear booster"),
        (xgboost.XGBClassifier(objective="binary:hinge", **SMALL), "binary:hinge"),
        (Overridden(max_depth=2), "do not follow from one cut-off"),
    ],
)
def test_models(estimator, cause):
    with pytest.raises(InputError, match=cause):
        from_estimator(estimator.fit(PLAIN, Y), PLAIN)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"threshold": 70}, "between 0 and 1"),
        ({"threshold": float("nan")}, "between 0 and 1"),
        ({"cutoff": 600}, "optbinning Scorecard"),
        ({"number_bits": 8}, "Trees take no number_bits"),
        ({"favourable": "good"}, "Name the favourable class"),
    ],
)
def test_options(options, cause):
    with pytest.raises(InputError, match=cause):
        from_estimator(tree().fit(PLAIN, Y), PLAIN, **options)


def test_tables():
    estimator = LogisticRegression().fit(PLAIN, Y)
    with pytest.raises(InputError, match="no column 'late'"):
        from_estimator(estimator, PLAIN.drop(columns="late"))
    with pytest.raises(InputError, match="blanks in 'age'"):
        from_estimator(estimator, PLAIN.replace({"age": {30: np.nan}}))
    with pytest.raises(InputError, match="no rows"):
        from_estimator(estimator, PLAIN[:0])


def test_too_large_a_forest_is_refused_before_the_table_is_opened():
    forest = RandomForestClassifier(1, random_state=0).fit(PLAIN, Y)
    forest.estimators_ *= 250
    with pytest.raises(InputError, match=r"250 trees have [\d,]+ splits"):
        from_estimator(forest, "no such file.csv")


@pytest.mark.parametrize(
    ("one", "other", "cause"), [("own", "OWN ", "letter case"), (None, np.nan, "kinds of blank")]
)
def test_categories_that_no_table_tells_apart(one, other, cause):
    table = X[["home"]].astype(object).fillna("rent")
    table.iloc[::3], table.iloc[1::5] = one, other
    estimator = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(table, Y)
    with pytest.raises(InputError, match=cause):
        from_estimator(estimator, table)


def test_text_that_a_step_turns_into_numbers():
    table = X[["bureau"]].map("{} points".format)
    parse = FunctionTransformer(lambda own: own.map(lambda text: float(text.split()[0])))
    estimator = make_pipeline(make_column_transformer((parse, ["bureau"])), LogisticRegression())
    with pytest.raises(InputError, match="values of 'bureau' that occur once"):
        from_estimator(estimator.fit(table, Y), table)


def test_a_fault_that_only_fresh_rows_show(monkeypatch):
    """The table's own rows never hold a young person who pays late, and mixed rows do."""
    table = PLAIN[(PLAIN["age"] > 50) | (PLAIN["late"] == 0)]
    estimator = tree().fit(PLAIN, (PLAIN["age"] <= 50) & (PLAIN["late"] > 0) | (PLAIN["age"] > 70))
    wrong = from_estimator(tree().fit(PLAIN, PLAIN["age"] > 70), PLAIN).family
    monkeypatch.setattr(conversion, "_candidates", lambda *_: [wrong])
    with pytest.raises(InputError, match=r"decides only 100.00% of the table's rows, and 9\d"):
        from_estimator(estimator, table)
