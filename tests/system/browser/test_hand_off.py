"""The hand-off, between the page and a lender's site."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import blindfair as bf

BACK = "Go back to Demo modeler"


@pytest.fixture
def lender():
    """A site that notes all that it is told about each return."""
    returns = []

    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path.startswith("/back"):
                returns.append((self.path, dict(self.headers)))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<p>Your application</p>")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.url, server.returns = f"http://127.0.0.1:{server.server_port}/", returns
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def hand_off(world, lender):
    name, _ = world.open([], hand_off=bf.HandOff(return_url=f"{lender.url}back?step=2"))

    def link(subject):
        return str(world.modeler.hand_off(name, subject))

    link.cohort = name
    return link


def go_back(phone):
    phone.page.get_by_role("link", name=BACK).click()
    phone.sees("Your application")


def test_there_and_back(world, phone, lender, hand_off):
    phone.open(hand_off("skips"))
    phone.check_usable("hand-off-form")
    go_back(phone)

    link = hand_off("answers")
    phone.open(link)
    phone.choose({"sex": "Female"})
    # The first reply is lost on its way back.
    phone.page.route("**/Submit", lambda route: (route.fetch(), route.abort()), times=1)
    phone.press("Send my answers")
    phone.sees("cannot tell whether this arrived")
    phone.press("Send my answers")
    phone.sees("Keep your own link")
    phone.check_usable("hand-off-answered")
    own = phone.page.locator("code.link").inner_text()
    with phone.page.expect_download() as saved:
        phone.page.get_by_role("link", name="Save my link").click()
    assert Path(saved.value.path()).read_text() == f"{own}\n"
    assert bf.User(own).status().purposes == ("audit",)
    go_back(phone)
    phone.page.go_back()
    phone.sees("Please use your own link")

    phone.open(link, "You cannot answer from here")
    phone.check_usable("hand-off-used")
    go_back(phone)
    first, *others = lender.returns
    assert others == [first, first] and first[0] == "/back?step=2" and "Referer" not in first[1]

    phone.open(own, "whoever first answered here")
    assert BACK not in phone.text
    (new,) = world.regulator.replace_links(hand_off.cohort, ["answers"])
    phone.open(own, "A newer one may have replaced it")
    phone.open(new.link, "made with another link")
    phone.check_usable("new-link")


def test_a_ticket_that_is_used_while_the_page_is_open(phone, hand_off):
    phone.open(hand_off("a"))
    bf.User(hand_off("a")).submit({"sex": "Male"})
    phone.choose({"sex": "Female"})
    phone.press("Send my answers")
    phone.sees("someone else answered for you")


def test_the_lenders_site_keeps_no_hold_on_the_page(phone, lender, hand_off):
    def without_headers(route):
        """As from a third party's host that sends none."""
        response = route.fetch()
        route.fulfill(body=response.body(), content_type=response.headers["content-type"])

    link, page = hand_off("a"), phone.page
    page.context.route(link.partition("#")[0], without_headers)
    phone.open(lender.url, "Your application")
    with page.context.expect_page() as opened:
        page.evaluate("link => { open(link) }", link)
    opened.value.get_by_text("Who is asking").wait_for()
    assert opened.value.evaluate("opener === null")

    frame = "link => { document.body.appendChild(document.createElement('iframe')).src = link }"
    page.evaluate(frame, link)
    page.frame_locator("iframe").get_by_text("not opened in a safe way").wait_for()
