"""Cohorts and reports that the audit tests share."""

import numpy as np

from blindfair.audit import AuditPlan, build_report
from blindfair.documents.terms import Attribute, Privacy, Terms
from blindfair.templates import local_law_144

# New York City's worked example, as (selected, applicants): seven rows of men, then of women.
CITY = [
    *[(90, 205), (215, 412), (95, 226), (37, 87), (167, 321), (11, 24), (52, 115)],
    *[(82, 190), (197, 385), (75, 164), (15, 32), (135, 295), (7, 17), (44, 98)],
]
CITY_TERMS = local_law_144("hiring", privacy=Privacy(exact=True))


def terms_of(**attributes):
    return Terms(
        name="test",
        notice="A test.",
        attributes=[Attribute(name=name, categories=c) for name, c in attributes.items()],
        privacy=Privacy(exact=True),
    )


def report_of(cells, variance=0, *, undisclosed=None, terms=None, unmatched=0, **plan):
    """The report on one attribute, from a row of cells for each of its groups."""
    cells = np.asarray(cells)
    terms = terms or terms_of(group=[str(place) for place in range(len(cells))])
    counts = np.vstack([undisclosed or np.zeros_like(cells[0]), cells])
    plan = AuditPlan(exact=variance == 0, **plan)
    people = int(counts.sum())
    return build_report(
        terms, "0" * 32, plan, [counts], variance, "decisions", people, unmatched=unmatched
    )


def city_report(variance=0, **plan):
    cells = np.array([(selected, people - selected) for selected, people in CITY]).reshape(2, 7, 2)
    rng, counts = np.random.default_rng(0), []
    for table in cells.sum(axis=1), cells.sum(axis=0), cells.reshape(14, 2):
        counts.append(with_noise(np.vstack([[20, 30], table]), variance, rng))
    plan = AuditPlan(exact=variance == 0, **plan)
    return build_report(CITY_TERMS, "0" * 32, plan, counts, variance, "decisions", 2621)


def with_noise(counts, variance, rng):
    return counts + np.rint(rng.normal(0, variance**0.5, np.shape(counts))).astype(np.int64)
