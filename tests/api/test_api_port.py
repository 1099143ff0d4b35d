"""TLS, plain HTTP, waiting and forgetting, without a daemon."""

import asyncio
import ssl
import threading
from datetime import timedelta
from http.client import HTTPSConnection
from unittest.mock import Mock

import pytest
from aiohttp.test_utils import make_mocked_request
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import blindfair as bf
from blindfair.record import now
from blindfair_services.api import batching, port, routes
from blindfair_services.decisions import idempotency_keys
from blindfair_services.decisions.idempotency_keys import IdempotencyKeys, KeyUse
from blindfair_services.local import free_ports
from blindfair_services.runtime import clock, settings
from blindfair_services.runtime.access import Caller
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.home import Home
from tests.api.client import Api
from tests.system.stored import new_postgres_database


def configured(**values):
    return settings.parse({"listen": "127.0.0.1:1", **values})


def bare_routes(proxy=""):
    return routes.Routes(None, lambda token: Caller("any"), configured(api_proxy=proxy).api_proxy)


def ordinary_certificate(file):
    """Self-signed for localhost, with its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    name, day = x509.Name.from_rfc4514_string("CN=localhost"), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now() - day, now() + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
        .sign(key, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    secret = key.private_bytes(pem, form, serialization.NoEncryption())
    file.write_bytes(certificate.public_bytes(pem) + secret)
    return file


def test_it_serves_tls_with_an_ordinary_certificate(tmp_path):
    file, (number,) = ordinary_certificate(tmp_path / "tls.pem"), free_ports(1)
    api = Api(f"127.0.0.1:{number}", "")
    listener = port.bind(configured(api_listen=api.address, api_certificate=file, api_key=file))
    secure = HTTPSConnection("localhost", number, context=ssl.create_default_context(cafile=file))
    with listener.serving(bare_routes().answer):
        assert api.call("/openapi.json", connection=secure).json["openapi"] == "3.1.0"
        with pytest.raises(OSError):
            api.call("/openapi.json")


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"api_listen": "0.0.0.0:7405"}, "Without TLS"),
        ({"api_listen": "[::]:7405"}, "Without TLS"),
        ({"api_listen": "127.0.0.1:7405", "api_certificate": "chain.pem"}, "api_key"),
        ({"api_listen": "127.0.0.1:7405", "api_certificate": "no", "api_key": "no"}, "api_key"),
    ],
)
def test_settings_that_would_expose_it_are_refused(values, said):
    with pytest.raises(bf.InputError, match=said):
        port.bind(configured(**values))


def test_it_is_off_by_default():
    assert port.bind(configured()) is None


@pytest.mark.parametrize(
    ("peer", "status"), [("127.0.0.1", 200), ("172.17.0.1", 200), ("192.0.2.1", 403)]
)
def test_plain_http_is_taken_from_loopback_and_the_proxy_alone(peer, status):
    transport = Mock(get_extra_info={"peername": (peer, 1)}.get)

    async def ask():
        request = make_mocked_request("GET", "/openapi.json", transport=transport)
        return await bare_routes("172.16.0.0/12").answer(request)

    assert asyncio.run(ask()).status == status


def test_a_stalled_body_is_given_up(monkeypatch):
    monkeypatch.setattr(routes, "BODY_SECONDS", 0.05)
    api = Api(f"127.0.0.1:{free_ports(1)[0]}", "any")
    with port.bind(configured(api_listen=api.address)).serving(bare_routes().answer):
        api.call("/v1/decisions", b"{", headers={"Content-Length": 9}).problem(408, "timeout")


def test_only_so_many_wait_and_a_lane_holds_up_no_other(monkeypatch):
    monkeypatch.setattr(batching, "MAX_WAITING", 3)
    batches, begun, disk = [], threading.Event(), threading.Event()

    def work(items):
        if items != [9]:
            begun.set()
            disk.wait()
        batches.append(items)
        return [-item for item in items]

    async def ask():
        batcher = batching.Batcher(work)
        first = batcher.submit("loans", 1)
        await asyncio.to_thread(begun.wait)
        try:
            assert await asyncio.wait_for(batcher.submit("cards", 9), 60) == -9
            waiting = [batcher.submit("loans", item) for item in (2, 3, 4)]
            with pytest.raises(bf.UnavailableError):
                batcher.submit("loans", 5)
        finally:
            disk.set()
        return await asyncio.gather(first, *waiting)

    assert (asyncio.run(ask()), batches) == ([-1, -2, -3, -4], [[9], [1], [2, 3, 4]])


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_keys_are_forgotten_after_thirty_days(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(idempotency_keys, "_FORGOTTEN_AT_ONCE", 2)
    values = {} if engine == "sqlite" else {"database_url": new_postgres_database()}
    database = Database(Home.create(tmp_path / "home", "modeler", "Lender", values))
    keys = IdempotencyKeys(database)
    uses = {
        bytes([days]): KeyUse(b"request", clock.micros(now() - timedelta(days=days)), "")
        for days in (29, 31, 32, 33)
    }
    with database.write() as db:
        keys.add(db, uses)
    assert keys.find(list(uses)) == uses
    assert keys.forget_old() < 1 < keys.forget_old()
    assert list(keys.find(list(uses))) == [bytes([29])]
    database.close()
