"""Which URL gives what. The work is done on threads, behind the checks that gRPC calls pass."""

import asyncio
import gzip
import ipaddress
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from cryptography import x509

from blindfair.crypto import identity
from blindfair_services.runtime import guard
from blindfair_services.runtime.access import Caller
from blindfair_services.runtime.server import MAX_CALLS, MAX_PUBLIC_MESSAGE_BYTES
from blindfair_services.runtime.settings import Settings
from blindfair_services.runtime.waiting_room import WaitingRoom
from blindfair_services.site import page_files
from blindfair_services.site.calls import METHODS, SERVICE, SealedCalls
from blindfair_services.site.introductions import Introductions
from blindfair_services.site.registry import routes as registry
from blindfair_services.site.registry.pages import RegistryPages

Result = TypeVar("Result")

BODY_SECONDS = 30
_SMALL_BODY = 64 << 10  # holds any one person's answers
_LARGE_BODIES = 64  # read at once, which bounds their memory
_HEADERS = {
    "Content-Security-Policy": page_files.POLICY,
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Routes:
    def __init__(
        self,
        settings: Settings,
        rate_limit: guard.RateLimit,
        calls: SealedCalls,
        introductions: Introductions,
        pages: RegistryPages,
        root: x509.Certificate,
    ) -> None:
        self._rate_limit, self._calls, self._pages = rate_limit, calls, pages
        self._root_pem = identity.to_pem(root)
        self._proxies = settings.web_proxy
        self._introductions = introductions
        self._files = page_files.page_files(settings.web_wording) | page_files.receipt_files()
        self._compressed = {name: gzip.compress(content) for name, content in self._files.items()}
        self._threads = ThreadPoolExecutor(MAX_CALLS, "web")
        self._running = 0
        self._large_bodies = WaitingRoom(_LARGE_BODIES)

    def application(self) -> web.Application:
        application = web.Application(
            client_max_size=MAX_PUBLIC_MESSAGE_BYTES, middlewares=[_plain_rejections]
        )
        application.on_response_prepare.append(_add_headers)
        application.add_routes(
            [
                web.get("/", partial(self._file, "index.html")),
                # A link whose '#' a mail filter has escaped. No request's path is ever logged.
                web.get("/{link:(?:#|%(?:25)*23).*}", partial(self._file, "index.html")),
                web.get(
                    "/receipt{link:(?:(?:#|%(?:25)*23).*)?}", partial(self._file, "receipt.html")
                ),
                *(web.get(f"/{name}", partial(self._file, name)) for name in self._files),
                web.get("/api/cohorts/{digest:(?:[0-9a-f]{2}){1,32}}", self._briefing),
                web.get("/api/signers/{signer:(?:[0-9a-f]{2})+}", self._introduction),
                *(web.post(f"/api/{method}", partial(self._call, method)) for method in METHODS),
                *registry.routes(self._pages, self._pages.views(), self._registry),
                web.get("/regulator.pem", self._root),
            ]
        )
        return application

    async def _file(self, name: str, request: web.Request) -> web.Response:
        headers, body = {}, self._files[name]
        if "gzip" in request.headers.get("Accept-Encoding", ""):
            headers, body = {"Content-Encoding": "gzip"}, self._compressed[name]
        kind = page_files.MEDIA_TYPES[name]
        return web.Response(body=body, content_type=kind, charset="utf-8", headers=headers)

    async def _root(self, request: web.Request) -> web.Response:
        return web.Response(body=self._root_pem, content_type="application/x-pem-file")

    async def _briefing(self, request: web.Request) -> web.Response:
        digest = bytes.fromhex(request.match_info["digest"])
        briefing = await self._read(request, "GetCohort", lambda: self._calls.briefing(digest))
        if briefing is None:
            raise web.HTTPNotFound(text="This regulator has no such cohort.")
        response = web.Response(body=briefing, content_type="application/json")
        response.enable_compression()  # a notice can be long
        return response

    async def _introduction(self, request: web.Request) -> web.Response:
        signer = bytes.fromhex(request.match_info["signer"])
        found = await self._read(request, "GetCertificate", lambda: self._introductions.of(signer))
        if found is None:
            raise web.HTTPNotFound(text="None of this regulator's modelers has such a signer.")
        return web.Response(body=found, content_type="application/json")

    async def _call(self, method: str, request: web.Request) -> web.Response:
        sealed, identify = await self._body(request), self._identify(request)
        reply = await self._on_thread(lambda: self._calls.answer(method, sealed, identify))
        return web.Response(body=reply, content_type="application/octet-stream")

    async def _registry(
        self, request: web.Request, answer: Callable[[], web.Response]
    ) -> web.Response:
        return await self._read(request, "GetCertificate", answer)

    async def _read(self, request: web.Request, method: str, read: Callable[[], Result]) -> Result:
        """A GET, which is checked and counted as the call `method`."""
        identify = self._identify(request)

        def checked() -> Result:
            with guard.checked("regulator", f"/{SERVICE.full_name}/{method}", identify):
                return read()

        return await self._on_thread(checked)

    async def _on_thread(self, work: Callable[[], Result]) -> Result:
        if self._running >= MAX_CALLS:
            raise web.HTTPServiceUnavailable(text="The regulator is too busy. Try again.")
        self._running += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        finally:
            self._running -= 1

    async def _body(self, request: web.Request) -> bytes:
        size = request.content_length
        if size is not None and size > MAX_PUBLIC_MESSAGE_BYTES:
            raise web.HTTPRequestEntityTooLarge(MAX_PUBLIC_MESSAGE_BYTES, size)
        try:
            async with asyncio.timeout(BODY_SECONDS) as deadline:
                if size is not None and size <= _SMALL_BODY:
                    return await request.read()
                with self._large_bodies.place(self._address(request), partial(_end, deadline)):
                    return await request.read()
        except TimeoutError:
            raise web.HTTPRequestTimeout from None

    def _identify(self, request: web.Request) -> Callable[[], Caller]:
        return partial(self._rate_limit.admit, self._address(request))

    def _address(self, request: web.Request) -> str:
        """A caller can write X-Forwarded-For too. Only our proxy's entry, the last, is believed."""
        address = request.remote or ""
        if address and any(ipaddress.ip_address(address) in one for one in self._proxies):
            forwarded = ",".join(request.headers.getall("X-Forwarded-For", ()))
            address = forwarded.rpartition(",")[2].strip() or address
        return address


def _end(deadline: asyncio.Timeout) -> None:
    if not deadline.expired():
        deadline.reschedule(0)


@web.middleware
async def _plain_rejections(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except guard.Rejection as rejection:
        return web.Response(status=rejection.http_status, text=rejection.message)


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    response.headers["Server"] = "blindfair"
    if request.path.startswith("/api/"):  # it uses no cookies, so any host's page may call it
        response.headers["Access-Control-Allow-Origin"] = "*"
