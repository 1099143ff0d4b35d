"""Idle connections, proxies, and callers who stall."""

import socket
import threading
import time
from contextlib import ExitStack, suppress

import grpc
import pytest
from grpc_health.v1 import health_pb2

import blindfair as bf
from blindfair.rpc.connection import Connection, proxy_variable
from blindfair_services.local import free_ports
from blindfair_services.runtime.server import MAX_CALLS, MAX_WAITING_CALLS
from blindfair_services.runtime.waiting_room import WaitingRoom
from tests.system.test_faults import Relay
from tests.system.world import eventually


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "grpc_proxy", "no_proxy", "no_grpc_proxy"):
        monkeypatch.delenv(name, raising=False)


def test_an_idle_connection_that_a_nat_forgot_is_replaced_before_the_next_call(world):
    class Forgetful(Relay):
        def forward(self, source, sink):
            with suppress(OSError):
                while data := source.recv(1 << 16):
                    if source in forgotten:
                        pinged.set()
                        break  # as a NAT answers a packet that it has no entry for
                    sink.sendall(data)
                    seen.add(source)
            for end in (source, sink):
                with suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)

    seen, forgotten, pinged, relay = set(), set(), threading.Event(), Forgetful()
    relay.target = ("127.0.0.1", int(world.addresses["modeler"].split(":")[1]))
    with bf.Modeler(world.home("modeler"), relay.address) as modeler:
        modeler.check_health()
        time.sleep(1)  # for the last frames of the call
        forgotten |= seen
        assert pinged.wait(60)
        time.sleep(1)
        modeler.check_health()


@pytest.mark.parametrize(
    ("variable", "address", "operator", "person"),
    [
        ("http_proxy", "regulator.example:1", None, None),
        ("https_proxy", "regulator.example:1", None, "https_proxy"),
        ("https_proxy", "regulator:1", None, None),
        ("grpc_proxy", "regulator:1", "grpc_proxy", "grpc_proxy"),
        ("grpc_proxy", "localhost:1", None, None),
    ],
)
def test_which_proxy_is_heeded(monkeypatch, variable, address, operator, person):
    monkeypatch.setenv(variable, "http://127.0.0.1:1")
    assert proxy_variable(address, anonymous=False) == operator
    assert proxy_variable(address, anonymous=True) == person


def test_web_proxies_are_ignored_and_a_failing_grpc_proxy_is_named(world, monkeypatch):
    proxy = f"http://user:hunter2@127.0.0.1:{free_ports(1)[0]}"
    # The daemon's own port, spelled so that it is not known for loopback.
    address = world.addresses["modeler"].replace("127.0.0.1", "[::ffff:127.0.0.1]")
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, proxy)
    bf.Modeler(world.home("modeler"), address).check_health()
    monkeypatch.setenv("grpc_proxy", proxy)
    with pytest.raises(bf.UnavailableError, match="proxy in grpc_proxy") as caught:
        bf.Modeler(world.home("modeler"), address).check_health()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "method",
    [
        "/grpc.health.v1.Health/Watch",
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
        "/blindfair.v1.PublicService/Submit",
    ],
)
def test_calls_that_stall_leave_room_for_people(world, method):
    _, (invitation,) = world.open(["a"])
    released, calls = threading.Event(), []

    def requests():
        if method.endswith("Watch"):
            yield health_pb2.HealthCheckRequest().SerializeToString()
        released.wait()

    with ExitStack() as stack:
        stack.callback(released.set)
        while len(calls) < MAX_CALLS:
            dial = Connection(world.regulator.root, world.public_address)._dial
            channel = stack.enter_context(dial())
            calls += [channel.stream_stream(method)(requests()) for _ in range(64)]
        for call in calls if method.endswith("Watch") else ():
            with suppress(grpc.RpcError):
                next(call)  # a client learns that a call has ended only once it has read it all
        eventually(lambda: sum(call.is_active() for call in calls) <= MAX_WAITING_CALLS)
        bf.User(invitation).submit({"sex": "Male"})


def test_the_address_with_the_most_places_loses_one():
    room, cancelled = WaitingRoom(3), []
    with ExitStack() as stack:
        for name in ("a1", "b1", "b2", "c1", "b3"):
            stack.enter_context(room.place(name[0], lambda name=name: cancelled.append(name)))
    assert cancelled == ["b1", "a1"]
