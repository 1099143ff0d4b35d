"""Standings of simulated lenders, whose true ratios are known."""

import json
from datetime import timedelta

import numpy as np
import pytest

import blindfair as bf
from benchmarks.sections import findings
from benchmarks.simulated_months import RACES, SEXES, START, Lender, Month, begins, period
from blindfair.documents.certificate import CohortName, Organisation
from blindfair.monitoring.bounds import Rate
from blindfair.monitoring.history import Miscount, Totals
from blindfair.monitoring.judgement import judge
from blindfair_services.audit.report import inference
from tests.client.certified import MODELER, REGULATOR, Party, certify

EVEN, UNFAIR = Month(people=4000), Month({"Female": 0.6}, people=4000)
WITH_RACES = {"sex": SEXES, "race": RACES}
BY_SEX = bf.Policy(groupings=[["sex"]], valid_days=1000)
DAY = timedelta(days=1)


@pytest.fixture
def lender():
    parties = (Organisation.of(party.root) for party in (MODELER, REGULATOR))
    return Lender(np.random.default_rng(0), *parties)


def reports(lender, *months, **changes):
    return [lender.report(number, month, **changes) for number, month in enumerate(months)]


def judged(history, certificate=None, later=timedelta(0)):
    return judge(history, certificate, history.issued + later)


def verdict(history, certificate=None, later=timedelta(0)):
    standing = judged(history, certificate, later)
    return standing.finding, standing.reasons[0].cause


def after(lender, *months, **changes):
    return verdict(lender.history(reports(lender, *months), **changes))


def test_bounds_agree_with_those_of_audit_reports():
    for yes, no, variance in [(240, 260, 11), (3, 40, 22), (0, 9, 5), (900, 2, 11)]:
        theirs = inference.rate_low(np.array(yes + 0.5), np.array(no - 0.5), variance, 2.5)
        assert Rate(yes, no, variance, variance).lowest([2.5]) == pytest.approx([float(theirs)])


def test_a_periods_interval_holds_the_true_ratio(lender):
    month = Month({"Female": 0.7}, people=300)
    ratios = judged(lender.history(reports(lender, *[month] * 300))).ratios
    assert 0.93 <= np.mean([one.low <= 0.7 <= one.high for one in ratios]) <= 0.98
    assert np.median([one.ratio for one in ratios]) == pytest.approx(0.7, abs=0.02)


def test_findings_are_seldom_false_and_soon_true():
    rates = findings.percentages(findings.POPULATIONS["two groups, 70% accepted"], 15)
    assert rates[findings.ALARM] < 15 and rates["0.80: holds within a year"] < 15
    assert min(rates[name] for name in (findings.DETECTION, findings.CONFIRMATION)) > 85


def test_what_is_clear_for_one_look_is_not_beyond_doubt(lender):
    def counted(accepted_women):
        (report,) = reports(lender, EVEN)
        counts = {"selected": (0, accepted_women, 1000), "no decision": (0, 0, 0)}
        counts["rejected"] = (0, 2000 - accepted_women, 1000)
        tables = (report.noisy_tables[0].model_copy(update={"counts": counts}),)
        return judged(lender.history([report.model_copy(update={"noisy_tables": tables})]))

    short, ample = counted(735), counted(865)
    assert short.pooled.high < 0.8 < ample.pooled.low
    assert short.finding == ample.finding == "unclear"
    assert (counted(700).finding, counted(890).finding) == ("broken", "holds")


def test_the_rows_of_the_table(lender):
    assert judge(None).finding == "unchecked"
    assert after(lender) == ("unchecked", "not-audited")
    assert after(lender, Month(people=40)) == ("unclear", "too-close")
    assert after(lender, EVEN) == ("holds", "met")
    assert after(lender, *[EVEN] * 11, UNFAIR) == ("broken", "shortfall")
    dip = Month({"Female": 0.6}, people=100)
    assert after(lender, *[EVEN] * 9, dip, dip, dip) == ("unclear", "recent-shortfall")
    assert after(lender, EVEN, *[Month(people=2)] * 3) == ("unclear", "few-recent")


def test_pooling_shows_what_no_single_period_does(lender):
    standing = judged(lender.history(reports(lender, *[Month({"Female": 0.62}, people=200)] * 12)))
    assert standing.finding == "broken" and len(standing.pooled.reports) == 12
    assert standing.ratios[-1].high > 0.8 > standing.pooled.high
    shown = f"“Female” (sex) was accepted about {int(100 * standing.pooled.ratio)}% as often"
    assert shown in standing.reasons[0].sentence


def test_a_shortfall_counts_for_twelve_periods(lender):
    awful = Month({"Female": 0.2}, people=40_000)
    assert after(lender, awful, *[EVEN] * 11)[0] == "broken"
    assert after(lender, awful, *[EVEN] * 12)[0] == "holds"


def test_small_groups_are_named_and_can_still_break_the_rule(lender):
    even = Month(people=20_000, attributes=WITH_RACES)
    standing = judged(lender.history(reports(lender, even)))
    assert standing.finding == "holds"
    assert [group.name for group in standing.not_covered] == list(RACES)[4:]
    assert [group.name for group in standing.covered] == [*SEXES, *list(RACES)[:4]]
    assert all(group.name in standing.reasons[1].sentence for group in standing.not_covered)
    unfair = Month({"Two or More Races": 0.4}, people=20_000, attributes=WITH_RACES)
    standing = judged(lender.history(reports(lender, unfair)))
    assert (standing.finding, standing.pooled.lowest.name) == ("broken", "Two or More Races")


@pytest.mark.parametrize(
    ("trick", "cause"),
    [
        ({"unlogged": (0, 1)}, "no-decision"),
        ({"answering": (1, 0.15)}, "response-rates"),
        ({"dropped": {"Female": 0.55}}, "missing-shares"),
    ],
)
def test_hiding_refusals_never_reaches_holds(lender, trick, cause):
    history = lender.history(reports(lender, *[Month({"Female": 0.6}, people=4000, **trick)] * 6))
    assert judged(history).pooled.low > 0.8  # by the counts as they are
    assert verdict(history) == ("unclear", cause)


def test_hiding_acceptances_never_reaches_holds(lender):
    (report,) = reports(lender, UNFAIR)
    counts = {"selected": (0, 600, 430), "rejected": (0, 1400, 1000), "no decision": (0, 0, 570)}
    for accepted_men in (430, 600):  # even if these are left out, or if they count as refused
        counts |= {"selected": (0, 600, accepted_men), "no decision": (0, 0, 1000 - accepted_men)}
        tables = (report.noisy_tables[0].model_copy(update={"counts": counts}),)
        history = lender.history([report.model_copy(update={"noisy_tables": tables})])
        assert verdict(history)[0] == "unclear"


def test_an_even_lender_holds_despite_gaps_of_the_usual_size(lender):
    month = Month(people=4000, answering=(0.6, 0.45), unlogged=(0.05, 0.1), dropped={"Male": 0.01})
    assert after(lender, month, month, month) == ("holds", "met")


def test_dropping_shares_cannot_push_a_group_under_the_share(lender):
    month = Month({"Asian": 0.6}, people=50_000, attributes=WITH_RACES, dropped={"Asian": 0.55})
    standing = judged(lender.history(reports(lender, month)))
    assert standing.finding == "unclear" and "Asian" in [one.name for one in standing.covered]


def test_an_overdue_period_unchecks_all_but_a_broken_rule(lender):
    fair, unfair = (lender.history(reports(lender, month)) for month in (EVEN, UNFAIR))
    left = judged(fair).next_due - fair.issued
    assert verdict(fair, later=left - DAY)[0] == "holds"
    assert verdict(fair, later=left) == ("unchecked", "overdue")
    assert "Get a newer copy" in judged(fair, later=left).reasons[0].sentence
    assert [one.cause for one in judged(unfair, later=left).reasons] == ["shortfall", "overdue"]


def test_holds_does_not_outlast_the_evidence(lender):
    (report,) = reports(lender, EVEN)
    audited = period(report.since, report.until, report=report)
    assert verdict(lender.history([report], periods=[audited])) == ("unchecked", "ended")
    quiet = [period(begins(n), begins(n + 1), empty=n < 5) for n in range(1, 6)]
    history = lender.history([report], periods=[audited, *quiet], issued=begins(5))
    assert verdict(history) == ("unchecked", "no-answers")
    for month, finding in [(2, "holds"), (24, "unchecked")]:  # when the next cohort begins
        anew = period(begins(month), begins(month + 1), cohort=CohortName(name="new", id="cd" * 16))
        history = lender.history([report], periods=[audited, anew], issued=begins(month))
        assert verdict(history)[0] == finding


@pytest.mark.parametrize("never", [0, 150])
def test_a_lender_that_hid_nothing_is_not_said_to_have(lender, never):
    """Near the edge of `holds`, the noise alone makes the stricter readings fail."""
    (report,) = reports(lender, EVEN, never_answered=Totals(accepted=never, refused=never))
    causes = set()
    for accepted in range(130, 190):
        counts = {"selected": (0, accepted, 300 - accepted), "no decision": (0, 0, 0)}
        counts["rejected"] = (0, 300 - accepted, accepted)
        for scale in (2, 3):
            scaled = {case: tuple(scale * n for n in row) for case, row in counts.items()}
            tables = (report.noisy_tables[0].model_copy(update={"counts": scaled}),)
            history = lender.history([report.model_copy(update={"noisy_tables": tables})])
            causes.add(judge(history, None, history.issued, chart=False).reasons[0].cause)
    assert causes == {"shortfall", "too-close", "met"}


@pytest.mark.parametrize(
    ("result", "cause"), [("counted-otherwise", "miscounted"), ("no-answer", "not-shown")]
)
def test_a_miscount_blocks_for_a_year_and_while_its_report_is_pooled(lender, result, cause):
    made = reports(lender, *[EVEN] * 14)

    def with_miscount(report, found):
        miscount = Miscount(report=report.id, found=found, result=result)
        return verdict(lender.history(made, miscounts=[miscount]))

    assert with_miscount(made[0], made[5].issued) == ("unclear", cause)
    assert with_miscount(made[2], made[0].issued) == ("unclear", cause)
    assert with_miscount(made[0], made[0].issued) == ("holds", "met")


def test_a_lost_period_blocks_for_three_months(lender):
    def months_after_the_loss(count):
        made = reports(lender, *[EVEN] * (count + 1))
        history = lender.history(made)
        lost = period(made[0].since, made[0].until, lost=made[0].issued)
        return verdict(lender.history(made, periods=[lost, *history.periods[1:]]))

    assert months_after_the_loss(2) == ("unclear", "lost")
    assert months_after_the_loss(4) == ("holds", "met")


@pytest.mark.parametrize(
    "policy", [{"equal_opportunity": 80}, {"rule": 0, "equalised_odds": 80}, {"covariance": 0.1}]
)
def test_a_rule_that_decisions_cannot_show_never_holds(lender, policy):
    policy = bf.Policy(**policy)
    assert after(lender, EVEN, policy=policy) == ("unclear", "rule-not-checkable")
    assert after(lender, UNFAIR, policy=policy)[0] == ("broken" if policy.rule else "unclear")


def test_a_certificate_holds_only_on_later_periods_and_breaks_with_its_kind(lender):
    first, second = (certify(policy=BY_SEX, valid_from=at) for at in (START, START + DAY))
    made = reports(lender, EVEN, EVEN)
    assert verdict(lender.history(made[:1]), first) == ("holds", "met")
    assert verdict(lender.history(made[:1]), second) == ("unchecked", "not-audited")
    assert judged(lender.history(made), second).pooled.reports == (made[1].id,)
    assert verdict(lender.history(reports(lender, UNFAIR)), second)[0] == "broken"
    ended = first.end(REGULATOR.signer, "revoked", at=begins(2))
    assert verdict(lender.history(made), ended) == ("unchecked", "not-in-force")
    by_age_too = certify(policy=bf.Policy(), valid_from=START)
    assert verdict(lender.history(made), by_age_too) == ("unclear", "no-groups")
    with pytest.raises(bf.InputError, match="another modeler or kind"):
        judged(lender.history(made), certify(decision="mortgage"))


def test_links_from_the_lender_are_in_the_headline(lender):
    for links_from, own in [("regulator", False), ("modeler", True)]:
        standing = judged(lender.history(reports(lender, EVEN, links_from=links_from)))
        assert (standing.finding, standing.own_sample) == ("holds", own)
        assert ("on the lender's own sample" in standing.headline) == own


def test_a_second_cohort_does_not_shorten_the_windows(lender):
    first = lender.history(reports(lender, Month({"Female": 0.2}, people=40_000), *[EVEN] * 7))
    other = CohortName(name="other", id="cd" * 16)
    second = lender.history(reports(lender, *[Month(people=10)] * 8, cohort=other))
    standing = judged(lender.history(first.reports, periods=first.periods + second.periods))
    assert standing.finding == "broken" and len(standing.ratios) == 8


def test_a_history_with_a_gap_is_refused(lender):
    made = reports(lender, EVEN, UNFAIR, EVEN)
    with pytest.raises(bf.InputError, match="without a gap"):
        lender.history([made[0], made[2]])


def test_a_history_that_was_cut_short_or_is_anothers_is_refused(lender):
    made = [one.sign(REGULATOR.signer) for one in reports(lender, EVEN, UNFAIR, UNFAIR)]
    history = lender.history(made).sign(REGULATOR.signer)
    assert bf.standing_of(history, REGULATOR.root).finding == "broken"
    fields = json.loads(history.to_json())
    del fields["periods"][1:]
    with pytest.raises(bf.VerificationError, match="altered"):
        bf.standing_of(bf.MonitoringHistory.from_json(json.dumps(fields)), REGULATOR.root)
    with pytest.raises(bf.VerificationError, match="not signed by"):
        bf.standing_of(history, Party("regulator", "Example Authority").root)
