import pytest

from blindfair.audit import AuditPlan
from blindfair.errors import InputError, RefusedError
from blindfair.templates import TEMPLATES, local_law_144
from tests.audit.examples import CITY_TERMS, terms_of


def test_the_template_and_default_plan_give_the_three_tables_with_noise():
    terms = TEMPLATES["local-law-144"]("hiring")
    plan = AuditPlan().resolve(terms)
    assert [grouping.size for grouping in plan.groupings] == [2, 7, 14]
    assert plan.rho == pytest.approx(0.75 * terms.privacy.rho)
    assert AuditPlan().resolve(CITY_TERMS).rho == plan.rho  # also where exact is allowed


def test_the_default_plan_skips_an_intersection_past_the_limit():
    many = [str(number) for number in range(30)]
    assert [g.name for g in AuditPlan().resolve(terms_of(a=many, b=many)).groupings] == ["a", "b"]


def test_an_intersection_has_a_named_reference_once_all_its_attributes_do():
    references = {" SEX": "female"}
    assert AuditPlan(references=references).resolve(CITY_TERMS).references == (1, None, None)
    references["race/ethnicity"] = "Asian"
    assert AuditPlan(references=references).resolve(CITY_TERMS).references == (1, 4, 11)


def test_the_terms_decide_what_may_be_audited():
    with pytest.raises(RefusedError, match="promised noise"):
        AuditPlan(exact=True).resolve(local_law_144("hiring"))
    with pytest.raises(RefusedError, match="not for audits"):
        AuditPlan().resolve(local_law_144("hiring", purposes=["training"]))


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"groupings": [["age"]]}, "not an attribute"),
        ({"references": {"age": "old"}}, "not an attribute"),
        ({"references": {"sex": "M"}}, "Choose from Male, Female"),
        ({"references": {"sex": "Male", "Sex": "Female"}}, "at most one"),
        ({"references": {"sex": "Male"}, "groupings": [["race/ethnicity"]]}, "No table"),
        ({"threshold": 0.8}, "write 80"),
        ({"confidence": 0.95}, "write 95"),
        ({"budget": 0}, "budget"),
        ({"budget": 1.5}, "budget"),
        ({"budget": 1, "exact": True}, "spends no budget"),
        ({"max_applications": 9}, "max_applications"),
        ({"exclusion_reason": "Too few."}, "applies only if"),
        ({"since": "2027-01-01T00:00Z"}, "applies only to"),
        ({"system": "a", "certificate": "b"}, "either"),
        ({"system": "a", "since": "2027-01-01T00:00Z", "until": "2027-01-01T00:00Z"}, "begin"),
    ],
)
def test_a_bad_plan_is_named(plan, message):
    with pytest.raises(InputError, match=message):
        AuditPlan(**plan).resolve(CITY_TERMS)


def test_the_federal_forms_spellings_name_the_citys_categories():
    for federal, place in [
        ("Native Hawaiian or Other Pacific Islander", 3),
        ("American Indian or Alaska Native (Not Hispanic or Latino)", 5),
        ("WHITE (not Hispanic or Latino)", 1),
    ]:
        plan = AuditPlan(references={"race/ethnicity": federal})
        assert plan.resolve(CITY_TERMS).references[1] == place
