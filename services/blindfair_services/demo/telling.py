"""The demo's results: as text, as JSON and as files."""

from pathlib import Path
from textwrap import wrap
from typing import Any

from cryptography import x509
from rich.filesize import decimal

from blindfair import cells, files, pages
from blindfair.crypto import identity
from blindfair.operators.job import Job
from blindfair_services.demo.story import MonitoredPeriod, Scored, Story

_AUDIT_LINES = 8
_INDENT = " " * 12
_WIDTH = 80
_MODELS = {"scorecard": "scorecard", "trees": "trees", "linear": "linear model"}


def as_json(story: Story) -> dict[str, Any]:
    fair, plain, checked = story.fair, story.unconstrained, story.verification
    report, period = story.audit.report, story.period
    return {
        "submit": {
            "people": len(story.data.training) + len(story.data.certification),
            "seconds": story.submit_seconds,
        },
        "train": _cost(story.training)
        | {
            "method": story.choices.method,
            "family": _family(story),
            "withheld": story.withheld,
            "exact": story.choices.exact_training,
            "accuracy": fair.accuracy,
            "ratio": fair.ratio,
            "unconstrained_accuracy": plain.accuracy,
            "unconstrained_ratio": plain.ratio,
            "warnings": _warnings(story),
        },
        "certify": _cost(fair.certification)
        | {
            "rule": story.choices.rule,
            "verdict": fair.certification.verdict,
            "unconstrained_verdict": plain.certification.verdict,
        },
        "verify": checked
        and {name: getattr(checked, name) for name in ("seconds", "bytes", "honest", "swapped")},
        "audit": _cost(story.audit)
        | {
            "exact": report.plan.exact,
            "rows": [row.model_dump(mode="json") for row in report.rows],
        },
        "monitor": period
        and {
            "seconds": period.seconds,
            "people": period.report.people,
            "reused": story.data.reused,
            "finding": period.standing.finding,
            "ratio": _ratio(period),
        },
    }


def as_lines(story: Story) -> list[str]:
    data, training, checked = story.data, story.training, story.verification
    attributes = " and ".join(attribute.name for attribute in data.attributes)
    report = story.audit.report
    # A warning's first sentence is its finding. The JSON has the advice too.
    notes = [f"Note: {warning.split('. ')[0].rstrip('.')}." for warning in _warnings(story)]
    if story.withheld:
        notes.insert(0, f"Withheld, as giving {attributes} away: {', '.join(story.withheld)}.")
    lines = [
        data.title,
        "Three processes over mutual TLS: a modeler, a regulator and a coordinator.",
        "",
        *_step(
            "1. Submit",
            f"{len(data.training) + len(data.certification):,} people split their "
            f"{attributes} into two shares ({story.submit_seconds:.1f} s).",
            "Each party holds one share, which by itself is random.",
        ),
        *_step(
            "2. Train",
            f"{story.choices.method.capitalize()} training on {training.people:,} people "
            f"{_spent(training)}.",
            f"Only the modeler gets the {_MODELS[_family(story)]}, "
            f"{_noise(story.choices.exact_training)}.",
            *notes,
        ),
        *_step(
            "3. Certify",
            f"The {story.choices.rule:g}% rule on {story.fair.certification.people:,} "
            f"other people {_spent(story.fair.certification)}.",
        ),
        f"{_INDENT}  {'':15}{'accuracy':>9}{'p%':>7}   verdict",
        _model_line("trained", story.fair),
        _model_line("unconstrained", story.unconstrained),
        f"{_INDENT}The regulator learns only the verdict. Only the demo can know p%.",
    ]
    if checked:
        lines += _step(
            "4. Verify",
            f"A decision of the certified model: {checked.honest} "
            f"({checked.seconds * 1000:.0f} ms).",
            f"A differing decision of a swapped model: {checked.swapped}.",
        )
    else:
        lines += _step("4. Verify", "There is no certificate, so no decision to verify.")
    lines += _step(
        "5. Audit", f"The model's decisions, {_noise(report.plan.exact)} {_spent(story.audit)}."
    )
    for row in report.rows[:_AUDIT_LINES]:
        ratio = "undefined" if row.impact_ratio is None else f"{row.impact_ratio:.3f}"
        ratio = "hidden by noise" if "hidden_by_noise" in row.marks else ratio
        lines.append(f"{_INDENT}  {row.group:<24} impact ratio {ratio}")
    if len(report.rows) > _AUDIT_LINES:
        lines.append(f"{_INDENT}  and {len(report.rows) - _AUDIT_LINES} more groups")
    return lines + _step("6. Monitor", *_monitored(story))


def outputs(folder: Path) -> list[Path]:
    """What `save` may write."""
    documents = ("audit", "certificate", "frontier")
    names = [name + suffix for name in documents for suffix in pages.SUFFIXES]
    names += ["regulator.pem", "model.json", "receipt.json", "outcome.json", "history.json"]
    return [folder / name for name in names]


def save(story: Story, regulator: x509.Certificate, folder: Path) -> None:
    files.make_folder(folder)
    for path in outputs(folder):  # an earlier run's would mislead
        path.unlink(missing_ok=True)
    files.write(folder / "regulator.pem", identity.to_pem(regulator))
    story.training.model.save(folder / "model.json")
    pages.publish(story.audit.report, folder / "audit")
    if story.training.frontier:
        pages.publish(story.training.frontier, folder / "frontier")
    if story.fair.certification.certificate and story.verification:
        pages.publish(story.fair.certification.certificate, folder / "certificate")
        story.verification.receipt.save(folder / "receipt.json")
        story.verification.outcome.save(folder / "outcome.json")
    if story.period:
        story.period.history.save(folder / "history.json")


def _monitored(story: Story) -> list[str]:
    if (period := story.period) is None:
        return ["There is no certificate, so nothing to monitor."]
    standing, ratio = period.standing, _ratio(period)
    lines = [
        f"{period.report.people:,} later applicants answer and get decisions. Their period "
        f"is audited with privacy noise ({period.seconds:.2f} s).",
        f"Their ratio is {'hidden by noise' if ratio is None else f'{ratio:.2f}'}, and the "
        f"certificate's standing is: {standing.finding}.",
        standing.reasons[0].sentence,
    ]
    if story.data.reused:
        lines.append(
            "Note: Too few rows were left, so these are certification rows under new ids. "
            "Only new people can confirm a certificate."
        )
    return lines


def _ratio(period: MonitoredPeriod) -> float | None:
    return next(one.ratio for one in period.standing.ratios if period.report.id in one.reports)


def _warnings(story: Story) -> list[str]:
    frontier, offered = story.training.frontier, story.data.training.features.columns
    read = {cells.key(column.name) for column in story.training.model.encoding.columns}
    explained = read | set(map(cells.key, story.withheld))
    found = []
    if left_out := [name for name in offered if cells.key(name) not in explained]:
        found.append(f"Left out, as constant or nearly unique: {cells.listed(left_out)}.")
    if "id" in read:
        found.append("The column 'id' is used as a feature; name it with --id if it is not one.")
    if story.whole_budget:
        found.append("So few people needed the cohort's whole privacy budget.")
    return found + list(frontier.warnings if frontier else ())


def _family(story: Story) -> str:
    return story.training.frontier.family if story.training.frontier else "linear"


def _step(title: str, first: str, *others: str) -> list[str]:
    texts = [title.ljust(len(_INDENT)) + first, *(_INDENT + text for text in others)]
    return [line for text in texts for line in wrap(text, _WIDTH, subsequent_indent=_INDENT)]


def _noise(exact: bool) -> str:
    return "without noise" if exact else "with privacy noise"


def _cost(job: Job) -> dict[str, Any]:
    return {"seconds": job.seconds, "bytes": job.bytes, "people": job.people}


def _spent(job: Job) -> str:
    return f"({job.seconds:.2f} s, {decimal(job.bytes)})"


def _model_line(name: str, model: Scored) -> str:
    ratio = "none" if model.ratio is None else f"{model.ratio:.1f}"
    return f"{_INDENT}  {name:15}{model.accuracy:>9.1%}{ratio:>7}   {model.certification.verdict}"
