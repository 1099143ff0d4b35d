"""Serving the console on loopback, and opening it in a browser."""

import asyncio
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from aiohttp import web

from blindfair.cells import printable
from blindfair.crypto import identity
from blindfair.errors import BlindfairError, InputError, RefusedError
from blindfair.operators.regulator import Regulator
from blindfair_services.console.gate import Gate
from blindfair_services.console.pages import ConsolePages, Officer
from blindfair_services.runtime.http import Listener
from blindfair_services.site.registry import routes
from blindfair_services.site.registry.pages import Request


@contextmanager
def serving(regulator: Regulator, port: int = 0) -> Iterator[str]:
    """Yields the link that lets one browser in."""
    regulator.modelers()  # so that a wrong credential or address shows before a browser opens
    try:
        bound = socket.create_server(("127.0.0.1", port))
    except OSError:
        raise InputError(f"Cannot listen on port {port}. Give another --port, or none.") from None
    gate, credential = Gate(bound.getsockname()[1]), regulator.connection.certificate
    assert credential
    may_act = identity.scope_of(credential) == "full"
    pages = ConsolePages(regulator, Officer(identity.name_of(credential), may_act, gate.form_token))
    run = partial(_run, pages, gate)
    application = gate.application()
    application.add_routes(routes.routes(pages.registry, pages.views(), run, gate.prefix))
    application.add_routes(
        web.post(gate.prefix + path, partial(_act, pages, run, path)) for path in pages.actions
    )
    with Listener("console", bound, None, f"http://{gate.host}/").serving(application):
        yield gate.link


@contextmanager
def opened(link: str, *, in_browser: bool) -> Iterator[None]:
    """By way of a private file, as other users of this computer can read a command's arguments."""
    with tempfile.TemporaryDirectory(prefix="blindfair-console-") as folder:
        if in_browser:
            page = Path(folder, "console.html")
            page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={link}">')
            threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
        yield


async def _run(
    pages: ConsolePages, gate: Gate, request: web.Request, work: Callable[[], web.Response]
) -> web.Response:
    try:
        return await asyncio.to_thread(work)
    except BlindfairError as error:
        links = routes.links_from(request.rel_url.raw_path.removeprefix(gate.prefix))
        status = {InputError: 409, RefusedError: 403}.get(type(error), 503)
        return routes.html(pages.registry.problem(links, "That did not work", str(error)), status)


async def _act(
    pages: ConsolePages, run: routes.Runner, path: str, request: web.Request
) -> web.Response:
    reason = str((await request.post()).get("reason", "")).replace("\r\n", "\n")
    asked = Request({**request.query, "reason": printable(reason)}, routes.links_from(path))

    def perform() -> web.Response:
        action = pages.actions[path](asked)
        try:
            action.perform()
        except BlindfairError as error:  # the form comes back, with what was typed
            return routes.html(pages.confirmation(asked, action, str(error)), 409)
        return web.Response(status=303, headers={"Location": action.back})

    return await run(request, perform)
