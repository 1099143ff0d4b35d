"""Takes the README's pictures from a sandbox, in Chromium: python -m tests.manual.pictures"""

import io
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from tests.manual.guides import ROOT, Reader
from tests.system.browser.conftest import find_chromium

SETUP = """
cd practice
export BLINDFAIR_HOME=regulator
blindfair cohort propose loans --purposes audit --attribute sex=Female,Male \
    --notice "We ask so that loan decisions can be tested for bias."
blindfair cohort accept loans --home modeler
blindfair invite loans --subject A-1001 --link --out link.txt
blindfair invite loans --table answers.csv --out invitations.csv
blindfair submit invitations.csv --table answers.csv
blindfair load loans history.csv --home modeler --decision repaid
blindfair audit loans --tool "Sample decisions" --out audit.json
"""
HEIGHT = 556


def take(browser, url, ready, width, name):
    page = browser.new_page(viewport={"width": width, "height": HEIGHT})
    page.goto(url)
    page.wait_for_selector(ready)
    if ready == "form":
        page.get_by_text("Female").click()
        page.get_by_role("heading", name="Your answers", exact=True).evaluate(
            "heading => scrollBy(0, heading.getBoundingClientRect().top - 24)"
        )
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(128, Image.Quantize.MAXCOVERAGE).save(
        ROOT / "docs/pictures" / name, optimize=True
    )


def main():
    with tempfile.TemporaryDirectory() as folder, Reader(Path(folder)) as reader:
        reader.type("blindfair sandbox practice", until="Ready")
        reader.type(SETUP)
        link = (reader.folder / "link.txt").read_text().strip()
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=find_chromium())
            take(browser, link, "form", 390, "applicant.png")
            take(browser, (reader.folder / "audit.html").as_uri(), "table", 860, "report.png")


if __name__ == "__main__":
    main()
