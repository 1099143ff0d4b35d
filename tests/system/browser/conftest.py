import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.system.browser.phone import Phone

# The first builds no window around each page, which is most of the others' work here.
_PROGRAMS = ["chromium-headless-shell", "chromium", "chromium-browser"]
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]


def find_chromium():
    return next(filter(None, map(shutil.which, _PROGRAMS)), None)


@pytest.fixture(scope="module")
def chromium():
    program = find_chromium()
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        yield browser
        browser.close()


@pytest.fixture
def phone(chromium):
    with chromium.new_context(viewport={"width": 320, "height": 568}) as context:
        made = Phone(context.new_page())
        yield made
        assert made.faults == []
