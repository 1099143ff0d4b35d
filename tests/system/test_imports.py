"""An imported model is certified on the regulator's raw columns, and decides as its source."""

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, StandardScaler

from blindfair.sklearn_import import convert
from tests.system.world import people


@pytest.mark.parametrize(
    ("numbers", "last"),
    [
        (StandardScaler(), LogisticRegression()),
        (KBinsDiscretizer(5, strategy="uniform"), LogisticRegression()),
        (StandardScaler(), LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1)),
    ],
    ids=["linear", "scorecard", "trees"],
)
def test_an_import_is_certified_and_decides(world, numbers, last):
    table = people().with_columns(
        skill=pl.col("skill").replace(0, -999),
        home=pl.Series(np.resize(["own", "own", "rent", "rent", None, None], 400).tolist()),
    )
    features = table.select("skill", "home")
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(missing_values=-999), numbers), ["skill"]),
        (OneHotEncoder(), ["home"]),
    )
    good = (table["skill"] + 3 * table["home"].is_null().cast(int) > 5).to_numpy()
    estimator = make_pipeline(columns, last).fit(features, good)
    cohort = world.cohort(table)
    model = convert(estimator, features, threshold=0.4).model
    assert world.modeler.certify(cohort.name, model).verdict == "pass"
    wanted = estimator.predict_proba(features)[:, 1] >= 0.4
    for row in (0, 4, 18):
        decided = world.modeler.decide("1", features.row(row, named=True), decision=cohort.name)
        assert decided.receipt.favourable == wanted[row]
