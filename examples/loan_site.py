"""A lender's site that uses blindfair through its HTTP API alone, with no package installed.

    python examples/loan_site.py http://127.0.0.1:7405 api-token --port 7406

An applicant fills in a form, may answer the regulator's questions, and then sees the decision. The
cohort's return address must be this site's /decision. Applications are kept in memory, where a
real site has a database and its own customer ids.
"""

import argparse
import json
import secrets
from dataclasses import dataclass, field
from html import escape
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import parse_qsl
from urllib.request import ProxyHandler, Request, build_opener

MAX_FORM_BYTES = 64 << 10
PAGE = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width"><title>{title}</title>
<style>
body {{ font: 18px/1.5 system-ui; max-width: 34em; margin: 1em auto; padding: 0 1em }}
h1 {{ line-height: 1.2 }} label {{ display: block; margin: 1em 0 }} strong {{ color: #b00020 }}
input, select, button {{ display: block; font: inherit; padding: .4em; max-width: 90% }}
</style><main><p>Example loans</p><h1>{title}</h1>{body}</main></html>"""


class ProblemError(Exception):
    """The API refused. The argument is its RFC 9457 problem."""


@dataclass
class Api:
    url: str
    token: str

    def call(self, path: str, body: object = None, key: str = "") -> Any:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        if key:
            headers["Idempotency-Key"] = key
        content = None if body is None else json.dumps(body).encode()
        try:
            direct = build_opener(ProxyHandler({}))
            with direct.open(Request(self.url + path, content, headers), timeout=10) as reply:
                return json.load(reply)
        except HTTPError as error:
            raise ProblemError(json.load(error)) from None


@dataclass
class Application:
    features: dict[str, str]
    subject: str = field(default_factory=lambda: f"A-{secrets.token_hex(8)}")
    key: str = field(default_factory=lambda: secrets.token_hex(16))


class Site(BaseHTTPRequestHandler):
    api: Api
    applications: dict[str, Application]  # by the cookie that the applicant holds

    def do_GET(self) -> None:
        steps = {
            "/invitation": self.invite,
            "/questions": self.hand_off,
            "/decision": self.decide,
            "/receipt.json": self.give_receipt,
        }
        try:
            if self.path in steps and (application := self.application()):
                steps[self.path](application)
            elif self.path == "/":
                self.ask({}, [])
            else:
                self.redirect("/")
        except (ProblemError, OSError) as error:
            self.log_error("%s", error)
            self.page("Sorry, we cannot do that just now", "<p>Reload this page later.</p>", 503)

    def do_POST(self) -> None:
        if not 0 <= (size := int(self.headers.get("Content-Length", 0))) <= MAX_FORM_BYTES:
            return self.send_error(413)
        form = dict(parse_qsl(self.rfile.read(size).decode(), keep_blank_values=True))
        if self.path == "/correction" and (application := self.application()):
            application.features = form  # under the same id, which their answers are filed by
            return self.redirect("/decision")
        cookie = secrets.token_hex(16)
        self.applications[cookie] = Application(form)
        # Lax, so that the browser still sends it on the way back from the regulator's page.
        kept = f"application={cookie}; Path=/; HttpOnly; SameSite=Lax"
        return self.reply(303, {"Location": "/invitation", "Set-Cookie": kept})

    def application(self) -> Application | None:
        cookie = SimpleCookie(self.headers["Cookie"]).get("application")
        return self.applications.get(cookie.value) if cookie else None

    def ask(self, given: dict[str, str], faulty: list[str]) -> None:
        """The form follows the live model, so a new certificate needs no change here."""
        fields = []
        for feature in self.api.call("/v1/model")["features"]:
            name, value = feature["name"], given.get(feature["name"], "")
            label = escape(feature["label"] or name)
            if f"/features/{name.replace('~', '~0').replace('/', '~1')}" in faulty:
                label += "<br><strong>Check this answer.</strong>"
            if feature["type"] == "number":
                control = f'<input type="number" step="any" required value="{escape(value)}"'
                fields.append(f'<label>{label}{control} name="{escape(name)}"></label>')
            else:
                options = "".join(
                    f'<option value="{escape(one)}"{" selected" * (one == value)}>'
                    f"{escape(one or 'Not given')}</option>"
                    for one in feature["categories"]
                )
                fields.append(
                    f'<label>{label}<select name="{escape(name)}">{options}</select></label>'
                )
        form = f'<form method="post" action="{"/correction" if faulty else "/"}">'
        self.page("Apply for a loan", f"{form}{''.join(fields)}<button>Apply</button></form>")

    def invite(self, application: Application) -> None:
        """A page of our own comes first, so that the regulator's outage strands nobody."""
        self.page(
            "We have your application",
            "<p>Our regulator checks that our decisions are fair, and has a few questions for you. "
            "We cannot see your answers, and they do not change your decision.</p>"
            '<p><a href="/questions">Answer the questions</a></p>'
            '<p><a href="/decision">Skip them and see my decision</a></p>',
        )

    def hand_off(self, application: Application) -> None:
        try:
            self.redirect(self.api.call("/v1/hand-offs", {"subject": application.subject})["link"])
        except ProblemError as error:  # the questions must never hold up an application
            self.log_error("%s", error)
            self.redirect("/decision")

    def decide(self, application: Application) -> None:
        try:
            decision = self.decision_on(application)
        except ProblemError as error:
            pointers = [fault["pointer"] for fault in error.args[0]["errors"]]
            if not any(pointer.startswith("/features/") for pointer in pointers):
                raise
            return self.ask(application.features, pointers)
        reasons = [escape(one["sentence"] or one["feature"]) for one in decision["reasons"]]
        body = f"<p>The main reasons:</p><ol><li>{'<li>'.join(reasons)}</ol>" if reasons else ""
        body += '<p><a href="/receipt.json" download>Save your signed receipt</a></p>'
        if decision["link"]:
            body += f'<p><a href="{escape(decision["link"])}">Check it with our regulator</a></p>'
        favourable = decision["favourable"]
        return self.page(
            "Your loan is approved" if favourable else "We cannot offer you a loan", body
        )

    def give_receipt(self, application: Application) -> None:
        receipt = json.dumps(self.decision_on(application)["receipt"])
        self.reply(200, {"Content-Type": "application/json"}, receipt)

    def decision_on(self, application: Application) -> Any:
        """With the key, a reload gets the same receipt and is not a second decision."""
        body = {"subject": application.subject, "features": application.features}
        return self.api.call("/v1/decisions", body, application.key)

    def page(self, title: str, body: str, status: int = 200) -> None:
        self.reply(status, {"Content-Type": "text/html"}, PAGE.format(title=title, body=body))

    def redirect(self, location: str) -> None:
        self.reply(303, {"Location": location})

    def reply(self, status: int, headers: dict[str, str], body: str = "") -> None:
        self.send_response(status)
        for name, value in (headers | {"Cache-Control": "no-store"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="An example of a lender's site.")
    parser.add_argument("api", help="the API's URL")
    parser.add_argument("token", type=Path, help="a file that holds a token for it")
    parser.add_argument("--port", type=int, default=7406, help="this site's, on 127.0.0.1")
    arguments = parser.parse_args()
    Site.api = Api(arguments.api.rstrip("/"), arguments.token.read_text().strip())
    Site.applications = {}
    server = ThreadingHTTPServer(("127.0.0.1", arguments.port), Site)
    print(f"Apply at http://127.0.0.1:{arguments.port}/", flush=True)
    server.serve_forever()
