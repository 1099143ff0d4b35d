"""Large, wide, many-grouped and tiny cohorts."""

from benchmarks import workloads
from benchmarks.datasets import Dataset
from benchmarks.deployment import Cost, Deployment, deployed, timed
from benchmarks.report import Report, Row
from benchmarks.workloads import Options, attribute, random_set
from blindfair import Policy, Privacy, local_law_144

LINEAR = 1.25  # how much dearer a row may get when there are ten times as many


def run(options: Options, report: Report) -> None:
    two, hiring = [attribute("z", 2)], local_law_144("hiring", privacy=Privacy()).attributes
    many = [attribute("y", 10), attribute("z", 10)]
    usual, large = options.size(16_384), options.size(100_000, quick=256)
    wide = options.size(10_000, quick=256), options.size(1000, quick=100)
    with deployed() as daemons:
        _Trials(daemons).run(random_set("warm-up", 100, 5, two), 1)
        trials = _Trials(daemons)
        trials.run(random_set("tiny", 64, 5, two), options.repeats)
        trials.run(random_set("small", 500, 50, two), options.repeats)
        trials.run(random_set("many groups", usual, 50, many), 1, groupings=[["y", "z"]])
        widest, _ = trials.run(random_set("wide", *wide, two), 1)
        tenth, _ = trials.run(random_set("large", large, 50, hiring), 1, groupings=[["sex"]])
        data = random_set("ten times that", 10 * large, 50, hiring)
        whole, audit = trials.run(data, 1, groupings=[["sex"]])
        sealed = trials.train_last()
    report.table(
        "Scale",
        trials.rows,
        "Random, all-numeric data. Each verdict equals the clear text's, and each audited count is "
        "within its noise of the truth. An audit covers each attribute and their intersection. The "
        "two largest cohorts answer Local Law 144's questions, with 14 intersections, and are "
        "certified on sex. Memory is each daemon's peak during the job, with whatever it kept from "
        "earlier work. Only the tiny and small cohorts' jobs are repeated.",
    )
    report.table(
        "Preparing those cohorts",
        trials.preparations,
        "One run each. Submitting lasts until the modeler has every share.",
    )
    work = f"Certify {10 * large:,} × 50"
    growth = whole.seconds / tenth.seconds / 10
    report.target(work, growth, "at most", LINEAR, f"× the time a row at {large:,} (linear)")
    report.target(work, max(whole.peaks) / 1e9, "under", 1, "GB a daemon")
    work = f"Certify {wide[0]:,} × {wide[1]:,}"
    report.target(work, max(widest.peaks) / 1e9, "under", 1, "GB a daemon")
    work = f"Audit {10 * large:,} people in 14 intersections"
    report.target(work, audit.seconds, "under", 20, "s")
    report.target(work, max(audit.peaks) / 1e9, "under", 1, "GB a daemon")
    work = f"Sealed training on {10 * large:,} × 50"
    report.target(work, max(sealed.peaks) / 1e9, "under", 1, "GB a daemon")


class _Trials:
    def __init__(self, daemons: Deployment) -> None:
        self._daemons = daemons
        self.rows: list[Row] = []
        self.preparations: list[Row] = []

    def run(self, data: Dataset, repeats: int, **policy: object) -> tuple[Cost, Cost]:
        """A certification and an audit of the same submissions."""
        daemons, people = self._daemons, data.people
        cohort = daemons.invite(data.terms, people, policy=Policy(**policy))
        about = {"cohort": data.name, "people": len(people)}
        self._last = cohort, about
        preparation = {
            "submitting s": timed(lambda: daemons.submit(cohort)),
            "loading features s": timed(lambda: daemons.load_features(cohort)),
            "loading decisions s": timed(lambda: daemons.load_decisions(cohort)),
        }
        self.preparations.append(about | preparation)

        certified = daemons.certify(cohort, workloads.models(people)[1], repeats)
        groups = sum(one.size for one in cohort.terms.groupings(cohort.terms.policy.groupings))
        shape = {"groups": groups, "features": people.table.width}
        self.rows.append(about | {"job": "certify"} | shape | certified.row())
        audited = daemons.audit(cohort, repeats)
        shape = {"groups": len(audited.jobs[0].report.rows)}
        self.rows.append(about | {"job": "audit"} | shape | audited.row())
        return certified, audited

    def train_last(self) -> Cost:
        """Sealed training on the last cohort, with default steps and noise."""
        daemons, (cohort, about) = self._daemons, self._last
        daemons.load_training(cohort)
        method = {"method": "lagrangian", "constraint": 0.01}
        cost = daemons.measure(lambda: daemons.modeler.train(cohort.name, **method))
        self.rows.append(about | {"job": "sealed training"} | cost.row())
        return cost
