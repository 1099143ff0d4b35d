"""Firefox and WebKit, through the W3C's WebDriver. Playwright drives only builds of its own."""

import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection

import pytest

from blindfair_services.local import free_ports
from tests.system.world import eventually

_ELEMENT = "element-6066-11e4-a52e-4f735466cecf"  # the standard's name for an element's id
_PATIENCE = 120


class Browser:
    def __init__(self, port, capabilities):
        self._port, self._session = port, ""
        timeouts = {"implicit": _PATIENCE * 500}
        asked = {"capabilities": {"alwaysMatch": capabilities | {"timeouts": timeouts}}}
        self._session = "/" + self._send("POST", "", asked)["sessionId"]

    def open(self, url):
        self._send("POST", "/url", {"url": url})

    def sees(self, text, tag="*"):
        return self._find(f'//{tag}[contains(normalize-space(), "{text}")]')

    def press(self, text, tag="button"):
        self._send("POST", f"/element/{self.sees(text, tag)}/click", {})

    def close(self):
        self._send("DELETE", "")

    def _find(self, path):
        return self._send("POST", "/element", {"using": "xpath", "value": path})[_ELEMENT]

    def _send(self, method, path, body=None):
        connection = HTTPConnection("127.0.0.1", self._port, timeout=_PATIENCE)
        content = None if body is None else json.dumps(body)
        headers = {"Content-Type": "application/json"}
        connection.request(method, f"/session{self._session}{path}", content, headers)
        response = connection.getresponse()
        value = json.load(response)["value"]
        connection.close()
        assert response.status == 200, value
        return value


@contextmanager
def firefox(folder):
    options = {
        "binary": _program("firefox-esr", "firefox"),
        "args": ["-headless"],
        "prefs": {"network.dns.disabled": True},  # or it calls its maker
    }
    command = [_program("geckodriver"), "--websocket-port=0"]
    with _driven(command, {"moz:firefoxOptions": options}, folder) as browser:
        yield browser


@contextmanager
def webkit(folder):
    command = [_program("WebKitWebDriver")]
    # WebKit's browser has no headless mode.
    with _running([_program("Xvfb"), "-displayfd", "1"], stdout=subprocess.PIPE) as screen:
        display = f":{int(screen.stdout.readline())}"
        settings = {"DISPLAY": display, "WEBKIT_DISABLE_COMPOSITING_MODE": "1", "NO_AT_BRIDGE": "1"}
        with _driven(command, {}, folder, **settings) as browser:
            yield browser


@contextmanager
def _driven(command, capabilities, folder, **settings):
    with ExitStack() as stack:
        (port,) = free_ports(1)
        environment = os.environ | {"HOME": str(folder), **settings}
        stack.enter_context(_running([*command, f"--port={port}"], env=environment))
        eventually(lambda: _listens(port))
        browser = Browser(port, capabilities)
        stack.callback(browser.close)
        yield browser


@contextmanager
def _running(command, **options):
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(
        f"{names[0]} is not installed"
    )
