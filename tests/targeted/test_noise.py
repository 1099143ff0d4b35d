import math

import numpy as np
import pytest
from opendp.domains import atom_domain, vector_domain
from opendp.measurements import make_gaussian
from opendp.metrics import l2_distance
from opendp.mod import enable_features

from blindfair.errors import InputError
from blindfair_services.training import noise
from blindfair_services.training.signed_sums import SumLayout
from tests.targeted.cohorts import terms_of


@pytest.mark.parametrize("variance", [4.0, 1e22])  # the second needs more than 32 bits
def test_draws_have_the_stated_variance(variance):
    draws = noise.sample(variance, (100, 100)) / math.sqrt(variance)
    assert draws.shape == (100, 100)
    assert abs(draws.mean()) < 0.06  # six standard errors, as below
    assert draws.var() == pytest.approx(1, abs=0.085)


def test_draws_are_fresh():
    assert not np.array_equal(noise.sample(100, 50), noise.sample(100, 50))


@pytest.mark.parametrize(("columns", "groupings", "rho"), [((1,), 1, 0.04), ((90, 30), 3, 0.1)])
def test_opendp_agrees_on_the_privacy_loss(columns, groupings, rho):
    enable_features("contrib")
    layout, spent = SumLayout(terms_of(*[2] * groupings).groupings(), 100, columns, rho), 0
    for count in columns:
        mechanism = make_gaussian(
            vector_domain(atom_domain(T="i64")),
            l2_distance(T="f64"),
            scale=math.sqrt(layout.variance(count)),
        )
        before, after = np.zeros((2, groupings, 2, count))
        before[:, 0] = after[:, 1] = 1  # one person changes group in every grouping
        spent += mechanism.map(float(np.linalg.norm(before - after)))
    assert spent == pytest.approx(rho)


@pytest.mark.parametrize("bad", [0, -1, math.nan, math.inf])
def test_no_setting_turns_the_noise_off(bad):
    with pytest.raises(InputError):
        noise.sample(bad, 3)
