import polars as pl
import pytest

import blindfair as bf
from tests.api.client import serving
from tests.system.browser.conftest import chromium, phone  # noqa: F401
from tests.system.world import people

REASONS = [
    {"feature": "skill", "label": "Years of work", "code": "01", "sentence": "Too little work"},
    {"feature": "home", "label": "Your home <b>", "code": "02", "sentence": "Your <i>housing"},
]


@pytest.fixture(scope="session")
def api_world(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("world")) as started:
        started.shared = True
        yield started


@pytest.fixture
def world(api_world):
    api_world.revive()
    return api_world


@pytest.fixture
def api(world):
    return world.api


@pytest.fixture(scope="session")
def loans(api_world):
    api_world.revive()
    return certified_loans(api_world)


def certified_loans(world):
    """A cohort whose certified model reads the number `skill` and the category `home`."""
    homes = pl.Series(["own", "rent", "1", "2.5", None]).gather([n // 20 % 5 for n in range(400)])
    hand_off = bf.HandOff(return_url=f"http://{world.site_address}/decision")
    cohort = world.cohort(people().with_columns(home=homes), hand_off=hand_off)
    good = pl.col("skill") + 4 * pl.col("home").is_in(["own", "1"]).fill_null(False) >= 6
    table = cohort.table.with_columns(good=good)
    cohort.model = bf.fit_unconstrained(table, "good", True, ["skill", "home"]).with_reasons(
        REASONS
    )
    cohort.certificate = world.modeler.certify(cohort.name, cohort.model).certificate
    return cohort
