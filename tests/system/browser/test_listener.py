"""The web port's address, TLS and limits, without a daemon behind it."""

import os
import select
import socket
import ssl
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest
from aiohttp import web
from cryptography import x509

import blindfair as bf
from blindfair_services.local import free_ports
from blindfair_services.runtime import guard, http, http_connections, pki, settings
from blindfair_services.runtime.http import Listener, default_port
from blindfair_services.site import routes
from blindfair_services.site.registry.pages import RegistryPages


def configured(**values):
    return settings.parse({"listen": "127.0.0.1:1", **values})


def bound(**values):
    (port,) = free_ports(1)
    return Listener.bind(configured(web_listen=f"127.0.0.1:{port}", **values), 0), port


def test_old_settings_get_a_page_if_its_port_is_free_and_start_if_not():
    (port,) = free_ports(1)
    first = Listener.bind(configured(), port - http.PORT_OFFSET)
    with first.socket:
        assert first.url == f"http://127.0.0.1:{port}/"
        assert Listener.bind(configured(), port - http.PORT_OFFSET) is None
        with pytest.raises(bf.InputError, match="Cannot listen"):
            Listener.bind(configured(web_listen=f"127.0.0.1:{port}"), 7400)
    assert [default_port(port) for port in (7400, 7410, 60_000)] == [17_480, 17_490, 49_920]


@pytest.mark.parametrize(
    "values",
    [
        {"web_url": "http://authority.example"},
        {"web_url": "https://authority.example/?a=1"},
        {"web_url": "https://me@authority.example"},
        {"web_url": "https://authority.example:99999"},
        {"web_url": f"https://{'a' * 80}.example"},
        {"web_certificate": "chain.pem"},
        {"web_certificate": "chain.pem", "web_key": "key.pem"},
        {"web_certificate": "none.pem", "web_key": "none.pem", "web_url": "https://a.example"},
    ],
)
def test_settings_that_would_make_bad_links_are_refused(values):
    with pytest.raises(bf.InputError):
        bound(**values)


def test_a_renewed_certificate_is_used_without_a_restart(tmp_path):
    root, file = pki.make_root("regulator", "An authority"), tmp_path / "tls.pem"
    trust = ssl.create_default_context(cadata=pki.identity.to_pem(root.certificate).decode())
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT

    def served():
        with (
            socket.create_connection(("127.0.0.1", port)) as plain,
            trust.wrap_socket(plain, server_hostname="regulator.blindfair.internal") as secure,
        ):
            return x509.load_der_x509_certificate(secure.getpeercert(True))

    first, second = pki.make_daemon(root), pki.make_daemon(root)
    file.write_bytes(first.to_pem())
    secured, port = bound(web_certificate=file, web_key=file, web_url="https://a.example")
    with secured.serving(web.Application()):
        assert served() == first.certificate
        for time, (content, expected) in enumerate([(b"", first), (second.to_pem(), second)]):
            file.write_bytes(content)
            os.utime(file, (time, time))
            assert served() == expected.certificate


class NoCohorts:
    def briefing(self, digest):
        return None


def serving(rate=100, **values):
    made, port = bound(**values)
    root = pki.make_root("regulator", "An authority").certificate
    table = routes.Routes(
        configured(**values), guard.RateLimit(rate), NoCohorts(), None, RegistryPages(None), root
    )
    return made.serving(table.application()), port


def status(port, path="/api/cohorts/00", forwarded="192.0.2.1"):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path, headers={"X-Forwarded-For": forwarded})
        return connection.getresponse().status


@pytest.mark.parametrize(
    ("proxy", "other"),
    [("", 429), ("10.0.0.0/8", 429), ("127.0.0.1", 404), ("10.0.0.0/8, 127.0.0.0/8", 404)],
)
def test_only_our_own_proxy_names_the_caller(monkeypatch, proxy, other):
    monkeypatch.setattr(guard, "time", type("Stopped", (), {"monotonic": lambda: 1.0}))
    server, port = serving(rate=1, web_proxy=proxy)
    with server:
        assert [status(port), status(port, forwarded="192.0.2.7, 192.0.2.1")] == [404, 429]
        assert status(port, forwarded="192.0.2.2") == other


@pytest.mark.parametrize("tls", [False, True])
def test_the_address_with_the_most_silent_connections_loses_its_own(monkeypatch, tmp_path, tls):
    monkeypatch.setattr(http_connections, "MAX_CONNECTIONS", 4)
    monkeypatch.setattr(http_connections, "IDLE_SECONDS", 600)
    file = tmp_path / "tls.pem"
    file.write_bytes(pki.make_daemon(pki.make_root("regulator", "An authority")).to_pem())
    secured = {"web_certificate": file, "web_key": file, "web_url": "https://a.example"}
    server, port = serving(**secured if tls else {})
    with server, ExitStack() as stack:
        slow_phone, *flood = (
            stack.enter_context(socket.create_connection(("127.0.0.1", port), 10, (source, 0)))
            for source in ["127.0.0.2", *["127.0.0.1"] * 9]
        )
        assert [one.recv(1) for one in flood[:6]] == [b""] * 6
        assert select.select([slow_phone, *flood[6:]], [], [], 0)[0] == []


def test_closed_connections_give_their_places_back(monkeypatch):
    monkeypatch.setattr(http_connections, "MAX_CONNECTIONS", 4)
    server, port = serving()
    with server, socket.create_connection(("127.0.0.1", port)) as first:
        for _ in range(8):
            with socket.create_connection(("127.0.0.1", port), 10) as other:
                other.sendall(b"GET /site.json HTTP/1.0\r\n\r\n")
                assert b" 200 " in other.makefile("rb").read()
        assert select.select([first], [], [], 0)[0] == []


@pytest.mark.parametrize(("limit", "value"), [("_LARGE_BODIES", 1), ("BODY_SECONDS", 0.05)])
def test_a_stalled_body_is_given_up(monkeypatch, limit, value):
    monkeypatch.setattr(routes, limit, value)
    server, port = serving()
    with server, ExitStack() as stack:
        stalled = [stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in "ab"]
        for one in stalled:
            one.sendall(b"POST /api/Submit HTTP/1.1\r\nHost: a\r\nContent-Length: 99999\r\n\r\n")
        assert b" 408 " in select.select(stalled, [], [], 20)[0][0].recv(100)
