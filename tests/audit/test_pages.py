import base64
import csv
import html
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from rich.console import Console

from blindfair.audit import AuditReport
from blindfair.crypto.identity import load_root
from blindfair.documents.frontier import Candidate, Frontier
from blindfair.documents.terms import Policy
from blindfair.errors import InputError, VerificationError
from blindfair.pages import publish, terminal, to_csv, to_html
from blindfair.pages.audit_findings import finding
from blindfair_services.cli import results as cli_results
from tests.audit.examples import city_report, report_of, terms_of
from tests.client.certified import REGULATOR, certify

MARKUP = '"><img src=x onerror=alert(1)></svg><script>{{7*7}}</script>[red]x[/b]:smile:'
FORMULAS = ["=1+1", " +1", "-1", "@SUM(A1)", "a;=1"]
NAMES = [MARKUP, *FORMULAS, "W" * 200, "مجموعة", "\u202egnirts", "007"]
ESCAPES = "\x1b[2J\x9b2J\x1b]0;title\x07"


def hostile_report():
    cells = np.random.default_rng(0).integers(0, 100_000, (len(NAMES), 4))
    cells[2] = 0
    return report_of(cells, terms=terms_of(**{MARKUP: NAMES}), tool=MARKUP, remarks=ESCAPES)


def frontier(steps=11, **changes):
    candidates = [
        Candidate(
            accuracy=0.85 - 0.025 * t**2,
            accuracy_error=0.005,
            acceptance=0.2,
            ratio=31 + 66 * t,
            ratio_low=28 + 62 * t,
            ratio_high=34 + 66 * t,
        )
        for t in np.linspace(0, 1, steps)
    ]
    fields = {"rule": 80, "people": 16384, "rho": 0.037, "groupings": ["sex"], "met": True}
    return Frontier(candidates=candidates, chosen=steps * 9 // 10, **fields | changes)


HOSTILE = {
    "report": hostile_report,
    "frontier": lambda: frontier(
        1, met=False, groupings=[MARKUP], warnings=[ESCAPES], modeler=MARKUP, used=[*NAMES, ESCAPES]
    ),
    "certificate": lambda: certify(decision=MARKUP).end(REGULATOR.signer, "revoked", note=ESCAPES),
}
USUAL = {
    "city": city_report,
    "noisy": lambda: city_report(162, exclude_small=True),
    "jobs": lambda: city_report(6, ("Managers", MARKUP[:20]), references={"sex": "Female"}),
    "many": lambda: report_of(np.random.default_rng(0).integers(0, 900, (255, 2)), 54),
    "path": frontier,
    "pass": certify,
}


def printed(document, width=400, **options):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    console.print(terminal(document, **options))
    return console.file.getvalue()


def lines(document):
    return list(csv.DictReader(io.StringIO(to_csv(document).removeprefix("\ufeff"))))


def test_every_form_has_the_citys_figures():
    report = city_report()
    for text in printed(report), printed(report, 80, brief=True), to_html(report):
        for expected in (
            "0.979",
            "0.789",
            "1,390",
            "Unknown: 350 of 2,921",
            "as the employer supplied",
        ):
            assert expected in text
    women = lines(report)[1]
    assert (women["group"], women["people"], women["selected"]) == ("Female", "1181", "555")
    assert float(women["impact_ratio"]) == report.rows[1].impact_ratio
    assert [line["people"] for line in lines(report) if line["group"] == "unknown"] == ["350"] * 3
    for text in printed(report), to_html(report), to_csv(report):
        assert "The value 'Offer' in the column 'result'" in html.unescape(text)


def test_the_laws_items_have_their_own_places():
    items = {"data_source": "Our 2026 applicants.", "distribution_date": "2026-02-03"}
    report = city_report(exclude_small=True, exclusion_reason="Too few to judge.", **items)
    for expected in *items.values(), "Too few to judge.", "auditor's root":
        assert expected in html.unescape(to_html(report.sign(REGULATOR.signer)))
    assert "Not given" not in to_html(report)
    assert to_html(city_report(exclude_small=True)).count("Not given") == 3
    assert "audit an exact cohort" in printed(city_report(162))


def test_no_form_has_counts_for_a_group_that_is_mostly_noise():
    report = report_of([[500, 500], [450, 550], [34, 13]], 162)
    assert (lines(report)[2]["people"], lines(report)[2]["selected"]) == ("", "")
    (line,) = (line for line in printed(report).splitlines() if "too few to measure" in line)
    assert re.findall(r"\d+", line) == ["2"]  # the group's name


def test_each_job_category_has_its_tables():
    report = city_report(jobs=("Managers", "Sales"))
    assert [line["job_category"] for line in lines(report) if line["group"] == "Male"] == [
        "",
        "Managers",
        "Sales",
    ]
    for title in "All job categories, by sex", "Sales, by sex × race/ethnicity":
        assert title in to_html(report)


def test_a_report_of_the_first_release_opens_verifies_and_shows():
    folder = Path(__file__).parents[1] / "fixtures" / "0.1.0"
    report = AuditReport.load(folder / "audit.json")
    report.check_signature(load_root(folder / "regulator.pem"), "regulator")
    assert json.loads(report.to_json()) == json.loads((folder / "audit.json").read_text())
    for text in printed(report), to_html(report):
        assert "0.485" in text
        assert "Unknown: about 4 of 200 people, including 1 for whom the audit had no" in text
        assert "does not record whether they sent those themselves" in text
    assert lines(report)[-1]["people"] == "4"


@pytest.mark.parametrize(
    ("cells", "variance", "headline"),
    [
        ([[500, 500], [300, 700]], 162, "1 group was selected at under 80%"),
        ([[500, 500], [390, 610]], 162, "1 group may have been selected at under 80%"),
        ([[500, 500], [390, 610]], 0, "The gap in rates is too large to put down to chance."),
        ([[50, 50], [39, 61]], 0, "Chance could explain the gap"),
        ([[5000, 5000], [4500, 5500]], 0, "1 group was selected significantly less often"),
        ([[390, 110, 110, 390], [225, 275, 275, 225]], 0, "rate for people with the same"),
        ([[500, 500], [490, 510]], 0, "No group's rate is under 80%"),
        ([[0, 500], [0, 500]], 0, "No two groups could be compared"),
        ([[500, 500], [5, 5]], 162, "No two groups could be compared"),
    ],
)
def test_the_headline_claims_no_more_than_the_counts_show(cells, variance, headline):
    assert headline in printed(report_of(cells, variance))


def test_only_a_report_without_doubts_is_green():
    assert finding(report_of([[5000, 5000], [4990, 5010]]))[0] == "good"
    assert finding(report_of([[5000, 5000], [4500, 5500]]))[0] == "unsure"
    assert finding(report_of([[5000, 5000], [4990, 5010], [3, 3]], 162))[0] == "unsure"
    named = report_of([[500, 500], [450, 550], [700, 300]], references={"group": "0"})
    assert finding(named)[:2] == ("bad", "2 groups were selected at under 80% of the highest rate")


def test_the_summary_warns_where_non_answers_could_change_the_finding():
    cells = [[500, 500], [490, 510]]
    assert "groups are unknown to rule out" in printed(report_of(cells, undisclosed=[200, 200]))
    assert "groups are unknown to rule out" not in printed(report_of(cells, undisclosed=[2, 2]))


def test_undefined_is_spelt_out_and_a_failing_ratio_is_never_rounded_up():
    undefined = report_of([[0, 50], [0, 50]])
    assert lines(undefined)[0]["impact_ratio"] == "undefined"
    assert "undefined" in printed(undefined)
    assert "ratio is 0.799" in printed(report_of([[10000, 0], [7999, 2001]]))


def test_certificates_and_frontiers_say_where_they_stand():
    assert "passed the 80% rule, with 1,200 people" in printed(certify())
    assert "Not in force: it was revoked" in printed(HOSTILE["certificate"]())
    proxy = to_html(certify(policy=Policy(rule=0, covariance=0.01), scale=0.5))
    assert "passed the covariance bound of 0.01," in proxy
    assert "<figure>" not in proxy
    assert [line["grouping"] for line in lines(certify())] == ["sex", "age"]
    assert "The chosen model might not meet the 80% rule" in printed(frontier(met=False))
    assert [line["model"] for line in lines(frontier()) if line["chosen"] == "1"] == ["10"]


def test_a_certificate_opens_with_its_holder_and_state_and_is_never_green():
    lines = printed(certify()).splitlines()
    assert "Example Bank" in lines[0] and lines[1].startswith("In force until")
    assert 'class="finding plain"' in to_html(certify())
    superseded = to_html(certify().end(REGULATOR.signer, "superseded"))
    assert 'class="finding plain"' in superseded and "a newer certificate superseded" in superseded
    assert 'class="finding bad"' in to_html(HOSTILE["certificate"]())


def test_each_rule_of_a_certificate_is_shaded_up_to_its_own_threshold():
    page = to_html(certify(policy=Policy(rule=80, equal_opportunity=90)))
    shaded = re.findall(r'class="under" width="([\d.]+)%"', page)
    assert shaded == re.findall(r'class="span" x1="([\d.]+)%"', page)
    assert shaded == ["80.00", "80.00", "90.00", "90.00"]


def test_the_page_carries_the_signed_report():
    page = to_html(city_report(162).sign(REGULATOR.signer))
    text = base64.b64decode(html.unescape(re.search(r'base64,([^"]+)', page)[1])).decode()
    AuditReport.from_json(text).check_signature(REGULATOR.root, "regulator")
    altered = AuditReport.from_json(text.replace('"people": 2621', '"people": 2622'))
    with pytest.raises(VerificationError, match="altered"):
        altered.check_signature(REGULATOR.root, "regulator")


@pytest.mark.parametrize("name", HOSTILE)
def test_text_is_never_markup_or_an_escape_code(name):
    document = HOSTILE[name]()
    assert MARKUP in printed(document)
    assert "<script" not in to_html(document)
    for text in printed(document), to_html(document), to_csv(document):
        assert not set(text) & set("\x1b\x9b\x07\u202e")


def test_no_name_is_a_formula_in_a_spreadsheet():
    groups = [line["group"] for line in lines(hostile_report())]
    assert groups[:6] == [MARKUP, "'=1+1", "' +1", "'-1", "'@SUM(A1)", "a;'=1"]
    assert groups[-2] == "007"
    assert float(lines(city_report())[1]["z"]) < 0  # a negative number stays a number


MEASURE = """
[...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
  const box = element => element.getBoundingClientRect();
  const share = dot => (box(dot).x + box(dot).width / 2 - box(dot.ownerSVGElement).x)
    / box(dot.ownerSVGElement).width;
  all("details").forEach(details => details.open = true);
  return {
    text: page.body.innerText,
    foreign: all("script, img, link, iframe, [src], [href]:not([href^='data:'], [href^='#'])")
      .length,
    spilling: all("html, .scroll, td, th").filter(e => e.scrollWidth > e.clientWidth + 1).length,
    cut: all("svg text").filter(e => box(e).left < 0 || box(e).right > frame.width).length,
    dots: all(".dot").map(share),
    charts: all("figure svg").filter(e => box(e).width > 150 && box(e).height > 15).length,
  };
})
"""


def test_pages_in_chromium(chromium):
    pages = {name: to_html(make()) for name, make in (USUAL | HOSTILE).items()}
    views = [(name, width) for name in pages for width in (360, 1100)]
    frames = "".join(
        f'<iframe width="{width}" srcdoc="{html.escape(pages[name])}"></iframe>'
        for name, width in views
    )
    with chromium.new_page() as page:
        page.set_content(frames)
        results = page.evaluate(MEASURE)

    seen = dict(zip(views, results, strict=True))
    for view, result in seen.items():
        assert (result["foreign"], result["spilling"], result["cut"]) == (0, 0, 0), view
        assert result["charts"], view
        assert (MARKUP in result["text"]) == (view[0] in HOSTILE), view
    ratios = [row.impact_ratio for row in city_report().rows]
    for width in 360, 1100:
        assert seen["city", width]["dots"] == pytest.approx(ratios, abs=0.005)


@pytest.mark.parametrize("suffix", [".json", ".csv", ".html"])
@pytest.mark.parametrize("earlier", [False, True])
def test_an_audit_replaces_no_file_of_the_users(tmp_path, suffix, earlier):
    report = city_report()
    if earlier:
        publish(report, tmp_path / "results")
    own = tmp_path / f"results{suffix}"
    own.write_text("id,decision\n")
    with pytest.raises(InputError, match=f"would replace .*results{suffix}"):
        cli_results.publish(report, tmp_path / "results")
    assert own.read_text() == "id,decision\n"


def test_an_audit_replaces_only_its_own_files(tmp_path):
    first = city_report()
    publish(first, tmp_path / "audit")
    cli_results.publish(first, tmp_path / "audit.json")
    with pytest.raises(InputError, match="holds the audit of"):  # before anything is spent
        cli_results.check_forms(tmp_path / "audit.json", AuditReport)
    with pytest.raises(InputError, match="holds the audit of"):
        cli_results.publish(city_report(162), tmp_path / "audit.json")
    assert AuditReport.load(tmp_path / "audit.json").rho is None
