"""Real daemons, and small made-up cohorts to run them on."""

import json
import secrets
import socket
import sqlite3
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import polars as pl

import blindfair as bf
from blindfair.crypto.identity import PARTIES
from blindfair.encoding import fit_encoding
from blindfair.record import now
from blindfair.rpc.connection import Connection
from blindfair_services.local import LocalDaemons
from blindfair_services.runtime.home import Home
from tests.clock import Clock
from tests.system import daemon
from tests.system.forks import Fork

SEX = bf.Attribute(name="sex", categories=("Female", "Male"))


def people(count=400, seed=0):
    """`income` goes with sex and `skill` does not."""
    rng = np.random.default_rng(seed)
    male = np.arange(count) % 2 == 1
    income = rng.integers(0, 50, count) + 30 * male
    skill = np.arange(count) // 2 % 10
    return pl.DataFrame(
        {
            "id": [f"person-{seed}-{row}" for row in range(count)],
            "sex": np.where(male, "Male", "Female"),
            "income": income,
            "skill": skill,
            "repaid": (income + 8 * skill + rng.normal(0, 12, count) > 75).astype(int),
        }
    )


def segregated(count):
    """`income` gives sex away. In `people` it only just does, and noise can hide that."""
    return people(count).with_columns(pl.col("income") + 40 * (pl.col("sex") == "Male"))


def threshold_model(table, column, at):
    """Favourable if `column` is at least `at`."""
    encoding = fit_encoding(table, ["income", "skill"])
    design = encoding.design(encoding.levels(table))
    theta, *_ = np.linalg.lstsq(design, table[column].to_numpy() - at + 0.5, rcond=None)
    model = bf.Model.from_logits(encoding, theta)
    assert (model.decide(table) == (table[column] >= at).to_numpy()).all()
    return model


@dataclass
class Cohort:
    name: str
    table: pl.DataFrame
    invitations: list

    @property
    def fair(self):
        return threshold_model(self.table, "skill", 5)

    @property
    def unfair(self):
        return threshold_model(self.table, "income", 40)

    def features(self, row):
        return self.table.select("income", "skill").row(row, named=True)


def soon():
    """An expiry that `World.advance(minutes=10)` passes, and that no test reaches by itself."""
    return now() + timedelta(minutes=9)


@contextmanager
def holding(addresses):
    """Keep ports from other tests while a daemon is down. Linux lets it listen on them anyway."""
    with ExitStack() as stack:
        for address in addresses if sys.platform == "linux" else ():
            holder = stack.enter_context(socket.socket())
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", int(address.rpartition(":")[2])))
        yield


class World(LocalDaemons):
    shared = False  # by the tests of several modules
    forked = sys.platform == "linux"  # elsewhere, system libraries do not survive a fork

    def __enter__(self):
        with ExitStack() as stack:
            web = urlsplit(self.web_url).netloc
            stack.enter_context(holding([*self.addresses.values(), self.public_address, web]))
            self._clock = Clock(self.folder / "clock")
            stack.callback(self._clock.leave)
            stack.push(super().__exit__)
            super().__enter__().wait()
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    def start(self, party, program=("-m", "blindfair_services")):
        if self.forked:
            arguments = [*program, "serve", "--home", str(self.home(party)), "--attached"]
            self.processes[party] = Fork(arguments, self.log(party))
        else:
            super().start(party, (daemon.__file__, *program))

    def advance(self, **span):
        """Move the clock of these daemons, and of this process until they end, as `days=3` says."""
        assert not self.shared, "Other tests need these daemons on time. Use `own_world`."
        self._clock.advance(**span)
        for process in self.processes.values():
            process.send_signal(daemon.CLOCK_MOVED)

    @property
    def modeler(self):
        return bf.Modeler(self.home("modeler"))

    @property
    def regulator(self):
        return bf.Regulator(self.home("regulator"))

    def open(self, ids, attributes=(SEX,), **terms):
        """A cohort whose name is also its one kind of decision, and its invitations."""
        name = f"c{secrets.token_hex(4)}"
        fields = {"attributes": attributes, "notice": "For a test.", "decisions": [name]}
        self.regulator.propose(bf.Terms(name=name, **fields | terms))
        self.modeler.accept(name)
        return name, self.regulator.invite(name, ids)

    def cohort(self, table=None, **terms):
        """With everyone's answers submitted and all three tables loaded.

        Exact by default, so that verdicts are sure. For noise, pass `privacy=bf.Privacy()`.
        """
        terms.setdefault("privacy", bf.Privacy(exact=True))
        table = people() if table is None else table
        name, invitations = self.open(table["id"], **terms)
        bf.submit_all(invitations, table.select("sex").iter_rows(named=True))
        self.modeler.load_training(name, table, id="id", label="repaid", positive=1)
        self.modeler.load_decisions(name, table, id="id", decision="repaid")
        self.regulator.load(name, table, id="id", ignore=["repaid"])
        return Cohort(name, table, invitations)

    def resume(self, name):
        """Lift any suspension, and return the parties that had one."""
        operators = (self.modeler, self.regulator)
        suspended = [one for one in operators if one.cohort(name).state == "suspended"]
        for operator in suspended:
            operator.resume(name)
        return [operator.party for operator in suspended]

    def kill(self, party):
        self.processes[party].kill()
        self.stop(party)

    def restart(self, party):
        if party in self.processes:
            self.stop(party)
        self.start(party)
        self.wait()

    def revive(self):
        """Start whichever daemon is down."""
        for party in PARTIES:
            if party in self.processes and self.processes[party].poll() is not None:
                self.stop(party)
            if party not in self.processes:
                self.start(party)
        self.wait()

    def connection(self, party, to):
        """What `party`'s daemon would use to call `to`."""
        home = Home(self.home(party))
        credential = home.key("daemon").to_pem()
        return Connection(home.trusted(to), self.addresses[to], credential)

    def query(self, party, sql, *values):
        with closing(sqlite3.connect(self.home(party) / "state.db", isolation_level=None)) as db:
            return db.execute(sql, values).fetchall()

    def stored_bytes(self, party):
        return b"".join(path.read_bytes() for path in self.home(party).glob("state.db*"))


class FreshWorld(World):
    """Each daemon starts as the command does, in a new interpreter. That takes ten times longer."""

    forked = False


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


class AlteredWorld(World):
    """Its modeler and regulator can be told to pause or to cheat."""

    def __init__(self, folder, altered=("modeler", "regulator"), **settings):
        super().__init__(folder, **settings)
        self.altered = altered

    def start(self, party):
        if party in self.altered:
            super().start(party, (str(Path(__file__).with_name("altered_daemon.py")),))
        else:
            super().start(party)

    @contextmanager
    def alter(self, party, **orders):
        path = self.folder / f"{party}.alteration"
        path.with_suffix(".paused").unlink(missing_ok=True)
        path.write_text(json.dumps({key.replace("_", " "): v for key, v in orders.items()}))
        try:
            yield
        finally:
            path.unlink()

    def wait_until_paused(self, party):
        eventually((self.folder / f"{party}.paused").exists)
