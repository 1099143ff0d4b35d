"""Lets in one browser, and in it only the console's own pages.

Whom each check stops:

- The token works once, and not for long: another user of this computer who finds the link later.
- `Host`: a site that points its own name at 127.0.0.1.
- `Sec-Fetch-Site`, `Origin` and the form's token: a site that makes the browser ask or post.
- The secret path: a server on another port of this host. Browsers send it this host's cookies and
  let it set them, so a cookie alone proves nothing. Ours is sent only to this path.
- The cookie: someone who sees the path, on the screen or in the browser's history.
"""

import secrets
import time
from dataclasses import dataclass, field
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler

from blindfair_services.site.registry.pages import POLICY

TOKEN_SECONDS = 15 * 60
_COOKIE = "blindfair-console"
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Frame-Options": "DENY",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with no-referrer, our own forms would send no Origin
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Server": "blindfair",
}
_START_AGAIN = "Run `blindfair console`, and open the link that it prints."
# Not a redirect: after one that began on another site, a browser keeps a strict cookie back.
_ONWARD = (
    '<!doctype html><html lang="en"><title>Console</title><link rel="icon" href="data:,">'
    '<meta http-equiv="refresh" content="0; url={0}"><a href="{0}">Go on to the console</a>'
)
_secret = partial(secrets.token_urlsafe, 32)


@dataclass(repr=False)
class Gate:
    port: int
    form_token: str = field(default_factory=_secret)
    prefix: str = field(default_factory=lambda: f"/{secrets.token_urlsafe(16)}/")
    _token: str | None = field(default_factory=_secret)
    _session: str = field(default_factory=_secret)
    _token_ends: float = field(default_factory=lambda: time.monotonic() + TOKEN_SECONDS)

    @property
    def host(self) -> str:
        return "127.0.0.1" if self.port == 80 else f"127.0.0.1:{self.port}"

    @property
    def link(self) -> str:
        return f"http://{self.host}/?token={self._token}"

    def application(self) -> web.Application:
        """One whose every route is behind the gate."""
        application = web.Application(middlewares=[self._admit])
        application.on_response_prepare.append(_add_headers)
        return application

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.headers.get("Host") != self.host:
            raise web.HTTPMisdirectedRequest(text=f"The console is at {self.host} alone.")
        if (request.method, request.path) == ("GET", "/"):
            return self._redeem(request)
        origin = request.headers.get("Origin")
        fetched_by = request.headers.get("Sec-Fetch-Site", "none")
        ours = f"http://{self.host}"
        if fetched_by not in ("none", "same-origin") or origin not in (None, ours):
            raise web.HTTPForbidden(text="No other site may use the console.")
        if not (_same(request.path[: len(self.prefix)], self.prefix) and self._has_cookie(request)):
            raise web.HTTPForbidden(text=f"This browser is not signed in. {_START_AGAIN}")
        if request.method not in ("GET", "HEAD") and not (
            origin and _same((await request.post()).get("form_token"), self.form_token)
        ):
            raise web.HTTPForbidden(text="This form is not the console's. Nothing was done.")
        return await handler(request)

    def _redeem(self, request: web.Request) -> web.Response:
        if "prefetch" in request.headers.get("Sec-Purpose", ""):  # it would use the token up
            raise web.HTTPForbidden(text="Open the link itself.")
        if self._token is None:
            raise web.HTTPForbidden(
                text="The link has been used. If that was not you, stop the console now and read "
                f"`blindfair log`. {_START_AGAIN}"
            )
        if time.monotonic() > self._token_ends or not _same(
            request.query.get("token"), self._token
        ):
            raise web.HTTPForbidden(text=f"This link is incomplete or too old. {_START_AGAIN}")
        self._token = None
        response = web.Response(text=_ONWARD.format(self.prefix), content_type="text/html")
        response.set_cookie(
            _COOKIE, self._session, path=self.prefix, httponly=True, samesite="Strict"
        )
        return response

    def _has_cookie(self, request: web.Request) -> bool:
        """Among all that were sent, as another port can set one of the same name."""
        sent = ";".join(request.headers.getall("Cookie", ())).split(";")
        return any(_same(one.strip(), f"{_COOKIE}={self._session}") for one in sent)


def _same(given: object, secret: str) -> bool:
    return isinstance(given, str) and given.isascii() and secrets.compare_digest(given, secret)


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
