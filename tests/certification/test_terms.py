"""What terms, notices and certificates say about verdicts."""

import json

import pytest

from blindfair import InputError, Policy, Privacy, Terms
from blindfair.rules import advice
from tests.certification.cases import RACE, SEX
from tests.client.certified import certify


def terms(**fields):
    return Terms(name="test", notice="A test.", attributes=[SEX, RACE], **fields)


def stored(**policy):
    """As release 0.1.0 wrote them."""
    fields = json.loads(terms().to_json())
    fields["privacy"] = {"epsilon": 3.0, "delta": 1e-6, "exact": False}
    fields["policy"] = {"rule": 80.0, "groupings": [], "covariance": None} | policy
    del fields["page_host"], fields["explanation"], fields["explanations"]
    return Terms.from_json(json.dumps(fields))


def test_stored_terms_get_the_margin_and_state_its_budget():
    assert not stored().exact_verdicts
    assert "budget of their own (ε = 3," in stored().full_notice
    assert "(ε = 1.8," in terms(max_attempts=3).full_notice


@pytest.mark.parametrize("policy", [{"rule": 100.0}, {"covariance": 0.01}])
def test_stored_terms_that_noise_cannot_serve_keep_exact_verdicts(policy):
    old = stored(**policy)
    assert old.exact_verdicts
    assert "Up to 5 certification verdicts are exact" in old.full_notice
    (warning,) = [fact.text for fact in old.plain_notice.facts if fact.warning]
    assert warning.startswith("Test verdicts carry no noise")
    with pytest.raises(InputError, match="--exact"):
        old.check_new()


@pytest.mark.parametrize("exact", [False, True])
def test_a_notice_speaks_only_of_its_purposes_and_keeps_technical_terms_apart(exact):
    notice = terms(purposes=["audit"], privacy=Privacy(exact=exact)).plain_notice
    for word in ("verdict", "certif", "train", "test whether"):
        assert word not in str(notice).lower()
    facts = terms(privacy=Privacy(exact=exact)).plain_notice.facts
    assert not any(word in fact.text for fact in facts for word in ("ε", "δ", "differential"))
    assert any(fact.warning for fact in facts) == exact


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"rule": 0}, "tests nothing"),
        ({"rule": 0, "min_disclosed": 50}, "tests nothing"),
        ({"equal_opportunity": 0.8}, "percentage"),
        ({"min_disclosed": 0.5}, "percentage"),
        ({"equalised_odds": 66.666}, "two decimals"),
    ],
)
def test_a_policy_that_would_test_little_by_mistake_is_refused(fields, reason):
    with pytest.raises(InputError, match=reason):
        Policy(**fields)


def test_a_rule_that_nothing_would_apply_is_refused():
    with pytest.raises(InputError, match="for certification"):
        terms(purposes=["audit"], policy=Policy(equal_opportunity=80)).check_new()


def test_groups_that_must_be_too_small_are_pointed_out():
    assert "about 90 accepted people" in advice.needs(Policy())[0]
    assert not terms().size_warnings(5000)
    assert not terms(privacy=Privacy(exact=True)).size_warnings(100)
    by_sex, by_race = terms().size_warnings(120)
    assert "at most 60 people" in by_sex and "65% of attempts" in by_sex
    assert "at most 24 people" in by_race and "two groups of 30" in by_race
    (labels,) = terms(policy=Policy(equal_opportunity=80)).size_warnings(5000, 400, 4000)
    assert "By race" in labels and "80 people with a favourable label" in labels


def test_a_certificate_says_what_a_pass_shows():
    certificate = certify(policy=Policy(rule=0, equalised_odds=70, min_disclosed=60))
    assert not certificate.exact_verdict
    for words in (
        "1,200 people of cohort loans took part",
        "does not reveal how many did disclose",
        "true-positive rate) must be at least 70%",
        "false-positive rate) must be at least 70%",
        "At least 60% of the people who took part",
        "Overall rates of favourable decisions were not compared",
        "allows 5 attempts",
        "single person passes with a chance of 26%",
        "the chance is 0.13%",
    ):
        assert words in certificate.summary
