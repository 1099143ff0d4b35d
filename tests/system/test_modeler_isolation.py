"""The parts that keep a regulator's modelers apart, each by itself."""

import shutil
import threading
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest

import blindfair as bf
from blindfair.crypto.identity import PARTIES
from blindfair.documents.signing import Signature
from blindfair.v1 import coordinator_pb2
from blindfair_services.coordinator.service import Steppers
from blindfair_services.regulator.console_service import ConsoleService
from blindfair_services.regulator.modelers import Supervisions
from blindfair_services.regulator.routing import Router
from blindfair_services.runtime import access, backup, modelers, pki, rations
from blindfair_services.runtime.fair_lock import FairLock
from blindfair_services.runtime.home import Home
from blindfair_services.runtime.server import Daemon
from tests.system.stored import opened_home
from tests.system.test_access import METHODS
from tests.system.test_many_modelers import Lender
from tests.system.world import World, eventually

RELEASE = Path(__file__).parents[1] / "fixtures/0.2.0"


def test_every_call_has_a_route_and_a_modelers_call_takes_none():
    routed = {*Router(None, SimpleNamespace(only=None))._routes, *vars(Router)}
    served = [one for one in METHODS if "blindfair" in one]
    roles = {one.rpartition("/")[2]: set() for one in served}
    for method in served:
        roles[method.rpartition("/")[2]] |= access.allowed_roles("regulator", method)
    for_all = {*vars(Supervisions), *vars(ConsoleService)}
    assert {name for name in roles if roles[name] - {"modeler"}} <= routed | for_all
    # These methods do not look at who calls.
    assert not {name for name in roles if "modeler" in roles[name]} & {*vars(Router), *for_all}


def test_a_thread_that_writes_in_a_loop_lets_a_waiting_one_go_first(tmp_path):
    Home.create(tmp_path / "home", "regulator", "Regulator", {})
    order = []
    with opened_home(tmp_path / "home") as store:

        def write(who):
            with store.database.write():
                order.append(who)

        other = threading.Thread(target=write, args=["other"])
        with store.database.write():
            other.start()
            eventually(lambda: store.database._writing._waiting)
        write("loop")
        other.join()
    assert order == ["other", "loop"]


def test_a_writer_that_gave_up_is_not_handed_the_lock():
    lock = FairLock()
    assert lock.acquire(0) and not lock.acquire(0)
    lock.release()
    assert lock.acquire(0)


def test_rounds_that_never_end_do_not_pile_up_at_the_coordinator():
    ends = threading.Event()

    @contextmanager
    def call(stub):
        yield SimpleNamespace(Step=lambda *_, **__: ends.wait())

    steppers, step = Steppers(), (SimpleNamespace(call=call), coordinator_pb2.StepRequest())
    try:
        for _ in range(rations.CALLS_AT_ONCE):
            steppers.submit(*step)
        with pytest.raises(bf.RefusedError, match="have not ended"):
            steppers.submit(*step)
    finally:
        ends.set()


def test_small_offers_count_too_and_the_next_hour_starts_afresh(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(rations, "time", clock)
    ration = rations.OfferRation()
    for _ in range(8192):
        ration.take(10)
    with pytest.raises(bf.RefusedError, match="too many jobs"):
        ration.take(10)
    clock.monotonic = lambda: 3600
    ration.take(10)


def test_a_signer_too_large_to_cache_is_refused():
    with pytest.raises(bf.InputError, match="signer"):
        Signature(signer=bytes(1 << 20), value=b"")


def test_a_new_root_in_the_trust_folder_does_not_inherit_the_first_ones_cohorts(tmp_path):
    home = backup.restore(RELEASE / "regulator.tar.gz", tmp_path / "regulator")
    newcomer = Home.create(tmp_path / "newcomer", "modeler", "Newcomer", {})
    with opened_home(tmp_path / "regulator") as store:
        modelers.store_trusted(store.database, home)
        before = modelers.load(store.database)
        shutil.copy(newcomer.public_file, tmp_path / "regulator/trust/modeler.pem")
        with pytest.raises(bf.InputError, match="blindfair modeler add"):
            modelers.store_trusted(store.database, Home(tmp_path / "regulator"))
        assert modelers.load(store.database) == before


def test_an_earlier_releases_home_takes_a_second_modeler(tmp_path):
    for party in PARTIES:
        backup.restore(RELEASE / f"{party}.tar.gz", tmp_path / party).renew()
    with World(tmp_path) as world:
        key = world.add_modeler()
        world.wait()
        second = Lender(world, key)
        assert second.operator.certificates() == [second.certificate]
        (stored,) = world.regulator.cohorts(modeler="modeler")
        model = bf.Model.load(RELEASE / "model.json")
        assert world.modeler.certify(stored.terms.name, model).people == 199
        assert [one.terms.name for one in second.operator.cohorts()] == [second.cohort.name]


def test_grpc_gets_a_new_tls_configuration_only_when_the_roots_change(monkeypatch):
    """Replacing it during another handshake can crash the daemon."""
    monkeypatch.setattr(grpc, "dynamic_ssl_server_credentials", lambda first, fetch, _: fetch)
    key = pki.make_daemon(pki.make_root("regulator", "An authority"))
    daemon = SimpleNamespace(_key=key, _callers=SimpleNamespace(pem=b"one"))
    fetch = Daemon._mutual_tls(daemon)
    assert fetch() is None
    daemon._callers.pem = b"one and two"
    assert fetch() is not None and fetch() is None
