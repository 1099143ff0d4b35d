"""Cohorts and reports that the audit tests share."""

import numpy as np

from benchmarks.sections.audit import simulated_tally
from blindfair.audit import AuditPlan
from blindfair.audit.source import Source
from blindfair.documents.terms import Attribute, Privacy, Terms
from blindfair.record import now
from blindfair.templates import local_law_144
from blindfair_services.audit.protocol.layout import Case, CountLayout, Shape, Tally
from blindfair_services.audit.report.reporting import Setting, build_report

# New York City's worked example, as (selected, applicants): seven rows of men, then of women.
CITY = [
    *[(90, 205), (215, 412), (95, 226), (37, 87), (167, 321), (11, 24), (52, 115)],
    *[(82, 190), (197, 385), (75, 164), (15, 32), (135, 295), (7, 17), (44, 98)],
]
CITY_TERMS = local_law_144("hiring", privacy=Privacy(exact=True))
WITH_OUTCOMES = (Case(True, True), Case(False, True), Case(True, False), Case(False, False))


def terms_of(**attributes):
    return Terms(
        name="test",
        notice="A test.",
        attributes=[Attribute(name=name, categories=c) for name, c in attributes.items()],
        privacy=Privacy(exact=True),
    )


def layout_of(terms, shape=None, **plan):
    plan = AuditPlan(**plan)
    return CountLayout(plan, plan.resolve(terms), shape or Shape())


def reported(terms, layout, tally, **setting):
    return build_report(Setting("0" * 32, terms, "0" * 32, "", "", now(), **setting), layout, tally)


def noise_plan(terms, variance):
    """The options of a plan whose one table gets noise of this variance."""
    return {"budget": 1 / (variance * terms.privacy.rho)} if variance else {"exact": True}


def report_of(cells, variance=0, *, undisclosed=None, terms=None, unmatched=0, cases=None, **plan):
    """The report on one attribute, from a row of counts for each of its groups."""
    cells = np.asarray(cells)
    terms = terms or terms_of(group=[str(place) for place in range(len(cells))])
    counts = np.vstack([undisclosed or np.zeros_like(cells[0]), cells])
    cases = cases or (WITH_OUTCOMES if cells.shape[1] == 4 else Shape().cases)
    shape = Shape(cases=cases, unmatched=[unmatched])
    layout = layout_of(terms, shape, **noise_plan(terms, variance), **plan)
    return reported(terms, layout, Tally(counts.T[None], np.array([max(counts.sum(), 0)])))


def city_report(variance=0, jobs=(), **plan):
    """Fifty people declined both questions, and 300 never answered. Each job is the same."""
    counts = np.zeros((max(len(jobs), 1), 2, 3, 8), np.int64)
    counts[:, :, 1:, 1:] = np.array([(s, people - s) for s, people in CITY]).T.reshape(2, 2, 7)
    counts[:, :, 0, 0] = 20, 30
    counts = counts.reshape(-1, 2, 24)
    source = Source(column="result", favourable="Offer", job_categories=jobs)
    shape = Shape(source=source, unmatched=[300] * len(counts))
    layout = layout_of(CITY_TERMS, shape, **noise_plan(CITY_TERMS, variance), **plan)
    return reported(CITY_TERMS, layout, simulated_tally(layout, counts, np.random.default_rng(0)))


def with_noise(counts, variance, rng):
    return counts + np.rint(rng.normal(0, variance**0.5, np.shape(counts))).astype(np.int64)
