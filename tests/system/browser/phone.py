"""Chromium at a small phone's width. Set BLINDFAIR_SCREENSHOTS to a folder to see each state."""

import os
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe

AUDIT, TRAINING = "Report on how", "Help build"  # how the consents' labels start


class Phone:
    def __init__(self, page):
        self.page, self.requests, self.faults = page, [], []
        page.set_default_timeout(30_000)
        page.on("request", lambda request: self.requests.append(request))
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("dialog", lambda dialog: self.faults.append(dialog.message))
        page.on("console", self._note_policy_violation)

    def open(self, link, expected="Who is asking"):
        self.page.goto("about:blank")
        self.page.goto(link)
        self.sees(expected)

    def sees(self, text):
        self.page.get_by_text(text).first.wait_for()

    def press(self, name):
        self.button(name).click()

    def button(self, name):
        return self.page.get_by_role("button", name=name)

    def choose(self, answers, purposes=(AUDIT,)):
        for question, answer in answers.items():
            group = self.page.get_by_role("group", name=question)
            group.get_by_label(answer, exact=True).check()
        for purpose in purposes:
            self.page.get_by_label(purpose).check()

    def answer(self, answers, purposes=(AUDIT,)):
        self.choose(answers, purposes)
        self.press("Send my answers")
        self.sees("Your answers have arrived")

    def posts(self, method):
        return [one.post_data_buffer for one in self.requests if one.url.endswith(f"/{method}")]

    @property
    def text(self):
        """What can be seen, so not what is folded away."""
        return self.page.inner_text("body")

    def check_usable(self, name):
        """Axe finds nothing, and nothing lies beyond the screen's edge."""
        if folder := os.environ.get("BLINDFAIR_SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)
        found = Axe().run(self.page)
        assert found.violations_count == 0, found.generate_report()
        assert self.page.evaluate("document.documentElement.scrollWidth") <= 320

    def _note_policy_violation(self, message):
        if "Content Security Policy" in message.text or "Trusted" in message.text:
            self.faults.append(message.text)
