"""Tree ensembles, against their libraries' own predictions on fresh rows."""

import lightgbm
import numpy as np
import polars as pl
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    OrdinalEncoder,
    QuantileTransformer,
    StandardScaler,
    TargetEncoder,
)
from sklearn.tree import DecisionTreeClassifier

from blindfair.importers import from_estimator
from tests.importers.lending import (
    FRESH,
    FRESH_Y,
    NO_FILE,
    NUMBERS,
    WORDS,
    X,
    Y,
    assert_alike,
    categorised,
    imported,
)


def light(**options):
    return lightgbm.LGBMClassifier(**{"n_estimators": 12, "verbose": -1, "n_jobs": 1} | options)


def extreme(**options):
    defaults = {"n_estimators": 12, "max_depth": 4, "n_jobs": 1, "enable_categorical": True}
    return xgboost.XGBClassifier(**defaults | options)


def encoded(last, numbers=None, words=None, **options):
    columns = make_column_transformer(
        (numbers or make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), NUMBERS),
        (words or OneHotEncoder(handle_unknown="ignore"), [*WORDS, "branch", "insured"]),
        **options,
    )
    return make_pipeline(columns, last)


def untidy(table):
    """With blanks where training had none, and a category that it never saw."""
    table = table.astype({"age": float})
    table.loc[::11, "age"] = np.nan
    table.loc[::13, "city"] = "Atlantis"
    return table


@pytest.mark.parametrize(
    "estimator",
    [
        light(min_data_per_group=10),
        light(zero_as_missing=True, sigmoid=0.7),
        light(boosting_type="dart", use_missing=False),
        light(boosting_type="rf", subsample=0.6, subsample_freq=1),
        light(objective="multiclass", num_class=2),
        extreme(),
        extreme(missing=NO_FILE, base_score=0.2, max_cat_to_onehot=10),
        extreme(booster="dart", rate_drop=0.3),
        xgboost.XGBRFClassifier(n_estimators=5, max_depth=4, n_jobs=1, enable_categorical=True),
        HistGradientBoostingClassifier(max_iter=30, early_stopping=True, n_iter_no_change=1),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_bare_boosters_with_blanks_and_categories(estimator):
    model = imported(estimator.fit(categorised(X), Y), categorised(X))
    fresh = categorised(FRESH).astype({"age": float})
    fresh.loc[::11, ["age", "city"]] = np.nan
    assert_alike(model, estimator, fresh)


@pytest.mark.parametrize(
    "estimator",
    [
        encoded(DecisionTreeClassifier(max_depth=9, min_samples_leaf=3, random_state=0)),
        encoded(RandomForestClassifier(7, max_depth=5, class_weight="balanced"), "passthrough"),
        encoded(ExtraTreesClassifier(5, max_depth=5, random_state=0), words=TargetEncoder()),
        encoded(GradientBoostingClassifier(n_estimators=10, loss="exponential")),
        encoded(GradientBoostingClassifier(n_estimators=40, n_iter_no_change=1, init="zero")),
        encoded(AdaBoostClassifier(n_estimators=10)),
        encoded(BaggingClassifier(DecisionTreeClassifier(max_depth=4), 5, max_features=0.6)),
        encoded(
            HistGradientBoostingClassifier(max_iter=8, categorical_features=[5, 6, 7]),
            QuantileTransformer(n_quantiles=50),
            OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan),
        ),
        encoded(light(), make_pipeline(SimpleImputer(), KBinsDiscretizer(6, strategy="uniform"))),
        encoded(light(), FunctionTransformer(np.negative)),
        # In a sparse matrix, XGBoost takes every zero for a missing value.
        encoded(extreme(), SimpleImputer(), sparse_threshold=1),
    ],
    ids=lambda estimator: type(estimator[-1]).__name__,
)
def test_pipelines(estimator):
    assert_alike(imported(estimator.fit(X, Y), X), estimator, untidy(FRESH))


def test_an_imputers_own_code_is_a_blank():
    names = ["bureau", "age"]
    estimator = make_pipeline(SimpleImputer(missing_values=NO_FILE), light()).fit(X[names], Y)
    model = imported(estimator, X)
    assert_alike(model, estimator, FRESH[names])
    assert (model.decide(FRESH.replace({"bureau": {NO_FILE: np.nan}})) == model.decide(FRESH)).all()


def test_lightgbms_categories_by_number_and_behind_a_pipeline():
    names = ["age", "branch", "late"]
    coded = light(min_data_per_group=10).fit(X[names].to_numpy(), Y, categorical_feature=[1])
    fresh = FRESH[names].replace({"branch": {3: 4}})
    assert (imported(coded, X[names]).decide(fresh) == coded.predict(fresh.to_numpy())).all()
    typed = make_pipeline(FunctionTransformer(categorised), light()).fit(X, Y)
    assert_alike(imported(typed, X), typed, FRESH)


@pytest.mark.filterwarnings("ignore:The argument .eval_set. is deprecated")
def test_early_stopping_keeps_the_rounds_that_each_library_predicts_with():
    table, fresh = categorised(X), categorised(FRESH)
    stopping = {"eval_set": [(fresh, FRESH_Y)]}
    booster = extreme(n_estimators=60, learning_rate=1, early_stopping_rounds=5)
    booster.fit(table, Y, verbose=False, **stopping)
    assert_alike(imported(booster, table), booster, fresh)
    every_round = booster.get_booster().predict(xgboost.DMatrix(fresh, enable_categorical=True))
    assert not np.allclose(every_round, booster.predict_proba(fresh)[:, 1], atol=0.01)
    plain = imported(booster.get_booster(), table)
    np.testing.assert_allclose(plain.predict_proba(fresh)[:, 1], every_round, atol=2e-4)

    other = light(n_estimators=60, learning_rate=0.8)
    other.fit(table, Y, callbacks=[lightgbm.early_stopping(5, verbose=False)], **stopping)
    assert other.best_iteration_ < 55
    assert_alike(imported(other.booster_, table), other, fresh)


@pytest.mark.parametrize("favourable", ["good", "late"])
@pytest.mark.parametrize("threshold", [None, 0.7])
def test_tied_votes_fall_as_in_the_forest(favourable, threshold):
    forest = RandomForestClassifier(10, random_state=0)
    forest.fit(X[NUMBERS][:300], np.where(Y, "good", "late")[:300])
    chance = forest.predict_proba(FRESH[NUMBERS])[:, int(favourable == "late")]
    assert (chance == (threshold or 0.5)).sum() > 50
    wanted = chance >= threshold if threshold else forest.predict(FRESH[NUMBERS]) == favourable
    model = imported(forest, X, favourable=favourable, threshold=threshold)
    assert (model.decide(FRESH) == wanted).all()


def test_a_threshold_is_the_favourable_classs_probability():
    estimator = light().fit(X[NUMBERS], 1 - Y)
    model = imported(estimator, X, favourable=0, threshold=0.7)
    chance = estimator.predict_proba(FRESH[NUMBERS])[:, 0]
    assert np.mean(model.decide(FRESH) == (chance >= 0.7)) >= 0.999
    np.testing.assert_allclose(model.predict_proba(FRESH)[:, 1], chance, atol=2e-4)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: GridSearchCV(inner, {"max_depth": [3]}, cv=2),
        lambda inner: FixedThresholdClassifier(inner, threshold=0.35, pos_label=0),
        lambda inner: FixedThresholdClassifier(
            FrozenEstimator(inner.fit(X[NUMBERS], Y)), threshold=0.7
        ),
        lambda inner: TunedThresholdClassifierCV(inner, cv=2),
        lambda inner: CalibratedClassifierCV(inner, method="isotonic", ensemble=False, cv=2),
        lambda inner: RFE(inner, n_features_to_select=3),
        lambda inner: make_pipeline(SimpleImputer(), SelectKBest(k=3), make_pipeline(inner)),
    ],
)
def test_wrappers_are_looked_through(wrap):
    estimator = wrap(light()).fit(X[NUMBERS], Y)
    model = imported(estimator, X)
    assert np.mean(model.decide(FRESH) == estimator.predict(FRESH[NUMBERS])) >= 0.999


def test_a_file_or_a_polars_frame_serves_as_the_table(tmp_path):
    X.to_csv(tmp_path / "applicants.csv", index=False)
    for estimator in (light(), extreme(), HistGradientBoostingClassifier(max_iter=5)):
        estimator.fit(categorised(X), Y)
        model = imported(estimator, tmp_path / "applicants.csv")
        assert np.mean(model.decide(FRESH) == estimator.predict(categorised(FRESH))) >= 0.999
    table = pl.read_csv(tmp_path / "applicants.csv")
    estimator = encoded(light()).fit(table, Y)
    assert from_estimator(estimator, table).agreement == 1


@pytest.mark.parametrize("last", [light(), extreme(), GradientBoostingClassifier(n_estimators=9)])
def test_the_public_cuts_of_whole_numbers_do_not_show_which_are_used(last):
    table = X[["late"]]
    cuts = [
        imported(make_pipeline(StandardScaler(), last).fit(table, labels), table)
        .encoding.columns[0]
        .cuts
        for labels in (X["late"] > 0, X["late"] > 1)
    ]
    assert cuts[0] == cuts[1]
