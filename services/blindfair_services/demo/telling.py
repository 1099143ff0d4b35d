"""The demo's results: as text, as JSON and as files."""

from pathlib import Path
from typing import Any

from cryptography import x509

from blindfair import files, identity, pages
from blindfair.operators.job import Job
from blindfair.pages import spreadsheet
from blindfair.pages.layout import Line
from blindfair_services.demo.story import Scored, Story

_AUDIT_LINES = 8


def as_json(story: Story) -> dict[str, Any]:
    fair, plain, checked = story.fair, story.unconstrained, story.verification
    frontier, report = story.training.frontier, story.audit.report
    return {
        "submit": {
            "people": len(story.data.training) + len(story.data.certification),
            "seconds": story.submit_seconds,
        },
        "train": _cost(story.training)
        | {
            "method": story.choices.method,
            "accuracy": fair.accuracy,
            "ratio": fair.ratio,
            "unconstrained_accuracy": plain.accuracy,
            "unconstrained_ratio": plain.ratio,
            "warnings": list(frontier.warnings) if frontier else [],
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
    }


def as_text(story: Story) -> str:
    data, training, checked = story.data, story.training, story.verification
    attributes = " and ".join(attribute.name for attribute in data.attributes)
    frontier, report = training.frontier, story.audit.report
    lines = [
        data.title,
        "Three processes over mutual TLS: a modeler, a regulator and a coordinator.",
        "",
        f"1. Submit   {len(data.training) + len(data.certification):,} people split their "
        f"{attributes} into two shares ({story.submit_seconds:.1f} s).",
        "            Each party holds one share, which by itself is random.",
        f"2. Train    {story.choices.method.capitalize()} training on {training.people:,} people "
        f"{_spent(training)}.",
        "            Only the modeler gets the model.",
        *(f"            Note: {warning}" for warning in (frontier.warnings if frontier else ())),
        f"3. Certify  The {story.choices.rule:g}% rule on {story.fair.certification.people:,} "
        f"other people {_spent(story.fair.certification)}.",
        f"              {'':15}{'accuracy':>9}{'p%':>7}   verdict",
        _model_line("trained", story.fair),
        _model_line("unconstrained", story.unconstrained),
        "            The regulator learns only the verdict. Only the demo can know p%.",
    ]
    if checked:
        lines += [
            f"4. Verify   A decision of the certified model: {checked.honest} "
            f"({checked.seconds * 1000:.0f} ms).",
            f"            A differing decision of a swapped model: {checked.swapped}.",
        ]
    else:
        lines.append("4. Verify   There is no certificate, so no decision to verify.")
    noise = "exact" if report.plan.exact else "with privacy noise"
    lines.append(f"5. Audit    The trained model's decisions, {noise} {_spent(story.audit)}.")
    for row in report.rows[:_AUDIT_LINES]:
        ratio = "undefined" if row.impact_ratio is None else f"{row.impact_ratio:.3f}"
        lines.append(f"              {row.group:<24} impact ratio {ratio}")
    if len(report.rows) > _AUDIT_LINES:
        lines.append(f"              and {len(report.rows) - _AUDIT_LINES} more groups")
    return "\n".join(lines)


def save(story: Story, regulator: x509.Certificate, folder: Path) -> None:
    files.make_folder(folder)
    for name in ("certificate", "frontier", "receipt"):  # an earlier run's would mislead
        for suffix in pages.SUFFIXES:
            (folder / f"{name}{suffix}").unlink(missing_ok=True)
    decided = zip(story.data.certification.ids, story.fair.decisions.tolist(), strict=True)
    rows: list[Line] = [{"id": id, "decision": int(favourable)} for id, favourable in decided]
    files.write(folder / "decisions.csv", spreadsheet.render(rows))
    files.write(folder / "regulator.pem", identity.to_pem(regulator))
    story.training.model.save(folder / "model.json")
    pages.publish(story.audit.report, folder / "audit")
    if story.training.frontier:
        pages.publish(story.training.frontier, folder / "frontier")
    if story.fair.certification.certificate and story.verification:
        pages.publish(story.fair.certification.certificate, folder / "certificate")
        story.verification.receipt.save(folder / "receipt.json")


def _cost(job: Job) -> dict[str, Any]:
    return {"seconds": job.seconds, "bytes": job.bytes, "people": job.people}


def _spent(job: Job) -> str:
    return f"({job.seconds:.2f} s, {job.bytes / 1e6:.1f} MB)"


def _model_line(name: str, model: Scored) -> str:
    ratio = "none" if model.ratio is None else f"{model.ratio:.1f}"
    return (
        f"              {name:15}{model.accuracy:>9.1%}{ratio:>7}   {model.certification.verdict}"
    )
