"""What the notice says that a cohort's results can show."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from blindfair import InputError, Privacy, Terms
from blindfair.documents.explanation import best_guess
from blindfair.documents.monitoring_terms import Monitoring
from blindfair.rules import margin
from tests.certification.cases import SEX

# As release 0.2.0 wrote and showed them.
EARLIER = json.loads((Path(__file__).parents[1] / "vectors/earlier_notices.json").read_bytes())


def terms(**fields):
    return Terms(name="test", notice="A test.", attributes=[SEX], **fields)


def warnings(terms):
    return [fact.text for fact in terms.plain_notice.facts if fact.warning]


def test_the_default_notice_gives_the_total_and_what_it_lets_someone_guess():
    notice = terms().full_notice
    assert "The total is ε = 6," in notice and "up to 84 times in 100" in notice
    assert not warnings(terms())


@pytest.mark.parametrize(
    ("fields", "total"),
    [
        ({"privacy": Privacy(epsilon=100), "max_attempts": 1000}, 700),
        ({"max_attempts": 12}, 10.2),
        ({"privacy": Privacy(epsilon=11), "purposes": ["audit"]}, 11),
    ],
)
def test_a_large_budget_gets_the_warnings_of_an_exact_cohort(fields, total):
    large, exact = terms(**fields), terms(**fields | {"privacy": Privacy(exact=True)})
    assert f"ε = {total}," in large.full_notice and "EXACT" in warnings(large)[0]
    assert set(warnings(exact)[1:]) < set(warnings(large))
    assert "limits what they show" not in large.full_notice


def test_a_budget_that_no_purpose_can_spend_is_not_counted():
    assert not warnings(terms(purposes=["audit"], max_attempts=1000))
    assert not warnings(terms(purposes=["certification"], privacy=Privacy(epsilon=100)))


@pytest.mark.parametrize(("epsilon", "attempts"), [(0.1, 1), (1, 2), (3, 5), (7, 5), (3, 30)])
def test_the_best_guesser_does_no_better_than_the_notice_says(epsilon, attempts):
    """One Gaussian count spends all of ρ, and each verdict is as telling as its ε allows."""
    cohort = terms(privacy=Privacy(epsilon=epsilon), max_attempts=attempts)
    rho, telling = cohort.privacy.rho, np.arange(attempts + 1)
    chances = stats.binom.pmf(telling, attempts, 1 / (1 + math.exp(-margin.EPSILON)))
    log_odds = margin.EPSILON * (2 * telling - attempts)
    right = 100 * chances @ stats.norm.cdf((rho + log_odds) / math.sqrt(2 * rho))
    assert right <= best_guess(cohort.exposure) <= right + 8


@pytest.mark.parametrize("stored", EARLIER)
def test_stored_terms_keep_their_notice_and_its_version(stored):
    read = Terms.from_json(json.dumps(stored["terms"]))
    assert (read.full_notice, read.notice_version) == (stored["notice"], stored["version"])


def test_the_version_covers_the_whole_notice():
    assert terms().notice_version != terms(max_attempts=6).notice_version


def test_a_modeler_would_not_sign_a_calmer_notice_than_the_terms_imply():
    large = terms(max_attempts=1000)
    Terms.from_json(large.to_json()).check_notice()
    for explanation in (terms().explanation, None):
        calm = large.model_copy(update={"explanation": explanation})
        with pytest.raises(InputError, match="does not say what its terms imply"):
            Terms.from_json(calm.to_json()).check_notice()


def test_new_terms_that_certify_and_audit_are_monitored_and_say_so():
    monitored = terms(decisions=["loan", "card"], monitoring=Monitoring(systems=["Screener"]))
    assert [one.name for one in monitored.monitored] == ["loan", "card", "Screener"]
    assert 0.5 - 1e-8 < 3 * monitored.period_budget <= 0.5
    assert Terms.from_json(terms().to_json()).monitoring == Monitoring()
    assert "every month" in terms().full_notice
    assert terms(retention_days=45).monitoring.wait_days == 13
    stored = [Terms.from_json(json.dumps(one["terms"])) for one in EARLIER]
    for other in (terms(monitoring=None), terms(purposes=["audit"]), *stored):
        assert not other.monitored and "every month" not in other.full_notice


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"purposes": ["certification"], "monitoring": {}}, "needs the purpose audit"),
        ({"purposes": ["audit"], "monitoring": {}}, "name a kind"),
        ({"monitoring": {"decisions": ["other"]}}, "that the terms name"),
        ({"monitoring": {"systems": ["a", "A"]}}, "once"),
        ({"retention_days": 45, "monitoring": {}}, "erased before their month"),
    ],
)
def test_terms_that_could_not_be_monitored_are_refused(fields, cause):
    with pytest.raises(InputError, match=cause):
        terms(**fields).check_new()
