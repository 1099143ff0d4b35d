from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics

import blindfair
from benchmarks.datasets import DEFAULT_FOLDER
from blindfair.audit import AuditPlan, Decisions, build_report
from blindfair.errors import RefusedError
from blindfair_services.protocols import audit, noise
from tests.audit.examples import CITY, CITY_TERMS, terms_of
from tests.pair import run_pair, share_answers


def count(terms, plan, answers, decisions):
    ours, theirs = share_answers(terms, answers, np.random.default_rng(0))
    resolved = plan.resolve(terms)
    groupings, rho, has_outcomes = resolved.groupings, resolved.rho, decisions.outcomes is not None
    nothing, counts = run_pair(
        lambda run: audit.modeler(run, ours.bits, groupings, decisions, rho),
        lambda run: audit.regulator(run, theirs.bits, groupings, has_outcomes, rho),
    )
    assert nothing is None
    return counts, audit.noise_variance(groupings, rho)


def audited(terms, plan, answers, decisions):
    counts, variance = count(terms, plan, answers, decisions)
    return build_report(terms, "0" * 32, plan, counts, variance, decisions.basis, len(answers))


def test_the_citys_example():
    answers, selected = [], []
    for place, (chosen, people) in enumerate(CITY):
        answers += [(1 + place // 7, 1 + place % 7)] * people
        selected += [True] * chosen + [False] * (people - chosen)
    answers += [(0, 0)] * 5 + [(3, 0)] * 2  # 3 is past the last category
    decisions = Decisions(np.array(selected + [True] * 7))
    report = audited(CITY_TERMS, AuditPlan(exact=True), answers, decisions)

    men, women = report.table("sex")
    assert (men.selected, men.people, women.selected, women.people) == (667, 1390, 555, 1181)
    assert (men.impact_ratio, round(women.impact_ratio, 3)) == (1, 0.979)
    assert [(row.selected, row.people) for row in report.table("sex × race/ethnicity")] == CITY
    (low,) = (row for row in report.rows if "below_threshold" in row.marks)
    assert (low.people, round(low.impact_ratio, 3), round(low.share, 3)) == (17, 0.789, 0.007)
    assert "small" in low.marks
    assert set(report.undisclosed.values()) == {7}


def test_the_undisclosed_are_counted_per_attribute():
    answers = [(0, 1)] * 10 + [(1, 0)] * 20 + [(0, 0)] * 5 + [(2, 2)] * 65
    decisions = Decisions.from_scores(np.arange(100.0))
    report = audited(CITY_TERMS, AuditPlan(exact=True), answers, decisions)
    assert list(report.undisclosed.values()) == [15, 25, 35]
    assert (report.basis, report.table("sex")[1].selected) == ("scores", 50)


@pytest.mark.parametrize("name", ["compas", "adult"])
def test_exact_audits_equal_fairlearn(name):
    if name == "adult":
        table = pd.read_csv(Path(blindfair.__file__).parent / "data" / "adult.csv.gz", nrows=8000)
        selected, outcomes = table["education-num"] > 10, table["income"] == ">50K"
    elif (DEFAULT_FOLDER / "compas.csv.gz").exists():
        table = pd.read_csv(DEFAULT_FOLDER / "compas.csv.gz")
        selected, outcomes = table["priors_count"] < 3, table["two_year_recid"] == "no"
    else:
        pytest.skip("set BLINDFAIR_DATA to a folder with compas.csv.gz")
    columns = {attribute: pd.Categorical(table[attribute]) for attribute in ("race", "sex")}
    terms = terms_of(**{name: list(column.categories) for name, column in columns.items()})
    answers = np.stack([column.codes + 1 for column in columns.values()], axis=1)
    decisions = Decisions(selected.to_numpy(), outcomes.to_numpy())
    report = audited(terms, AuditPlan(exact=True), answers, decisions)

    for names in ["race"], ["sex"], ["race", "sex"]:
        frame = metrics.MetricFrame(
            metrics={
                "people": metrics.count,
                "rate": metrics.selection_rate,
                "true_positive_rate": metrics.true_positive_rate,
                "false_positive_rate": metrics.false_positive_rate,
            },
            y_true=outcomes.astype(int),
            y_pred=selected.astype(int),
            sensitive_features=table[names],
        )
        rows = report.table(" × ".join(names))
        for row, (_, expected) in zip(rows, frame.by_group.iterrows(), strict=True):
            members = (table[names] == list(row.categories)).all(axis=1)
            # fairlearn gives 0 for a rate among nobody.
            if not outcomes[members].any():
                expected["true_positive_rate"] = np.nan
            if outcomes[members].all():
                expected["false_positive_rate"] = np.nan
            for figure, value in expected.items():
                assert getattr(row, figure) == (None if np.isnan(value) else pytest.approx(value))
        assert min(row.impact_ratio for row in rows) == pytest.approx(frame.ratio()["rate"])


def test_each_party_adds_the_full_noise(monkeypatch):
    names = [str(number) for number in range(250)]
    terms, draws, sample = terms_of(a=names, b=names), [], noise.sample

    def watched(variance, shape):
        draws.append(variance)
        return sample(variance, shape)

    monkeypatch.setattr(noise, "sample", watched)
    decisions = Decisions(np.ones(3, bool), np.ones(3, bool))
    counts, variance = count(terms, AuditPlan(), [(0, 0)] * 3, decisions)
    needed = 2 / (terms.privacy.rho / 5)  # Δ² = 4, over 2ρ
    assert draws == pytest.approx([needed] * 4)
    assert variance == pytest.approx(2 * needed)
    empty = np.array(counts)[:, 1:]  # 2,000 counts that are truly 0
    assert np.mean(empty**2) == pytest.approx(2 * needed, rel=0.2)  # six standard errors


def cells(*sizes):
    kinds = np.repeat(np.arange(len(sizes)), sizes)
    return Decisions(kinds % 2 == 0, kinds < 2 if len(sizes) == 4 else None)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ((29, 500), "selected for"),
        ((500, 29), "rejected for"),
        ((0, 500), "selected for"),
        ((500, 0, 500, 0), "rejected for"),
        ((500, 500, 1, 500), "selected with a negative outcome.*Leave out the outcomes"),
        ((30, 30), None),
        ((30, 0, 0, 30), None),
    ],
)
def test_an_exact_audit_needs_enough_people_in_each_cell(sizes, message):
    decisions, answers = cells(*sizes), [(1, 1)] * sum(sizes)
    if message:
        with pytest.raises(RefusedError, match=message):
            count(CITY_TERMS, AuditPlan(exact=True), answers, decisions)
    else:
        counts, _ = count(CITY_TERMS, AuditPlan(exact=True), answers, decisions)
        assert tuple(counts[0][1]) == sizes
