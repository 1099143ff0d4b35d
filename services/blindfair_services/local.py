"""All three daemons as child processes on this machine, for the demo, tests and benchmarks.

Whoever runs this can read both parties' folders. It shows the system at work and protects nobody.
"""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Self

from blindfair.crypto.identity import PARTIES
from blindfair.errors import BlindfairError, UnavailableError
from blindfair.operators.common import Operator
from blindfair.operators.regulator import Regulator
from blindfair_services.runtime.home import Home

START_SECONDS = 120
_NAMES = {
    "modeler": "Demo modeler",
    "regulator": "Demo regulator",
    "coordinator": "Demo coordinator",
}


def free_ports(count: int) -> list[int]:
    return [_reserve_port() for _ in range(count)]


def _reserve_port() -> int:
    """Leave a port in TIME_WAIT: a server can bind it, but nobody else is handed it meanwhile."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host, port = listener.getsockname()
        with socket.create_connection((host, port)):
            listener.accept()[0].close()
    return int(port)


class LocalDaemons:
    """`settings` adds to each party's own, by party."""

    def __init__(self, folder: Path, **settings: dict[str, Any]) -> None:
        self.folder = folder
        *private, self.public_address, web = (f"127.0.0.1:{port}" for port in free_ports(5))
        self.web_url = f"http://{web}/"
        self.addresses: dict[str, str] = dict(zip(PARTIES, private, strict=True))
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self._peers = peers = {
            f"{party}_address": address for party, address in self.addresses.items()
        }
        public = {"public_listen": self.public_address, "public_address": self.public_address}
        public["web_listen"] = web
        homes = []
        for party in PARTIES:
            own = {"listen": self.addresses[party], **(public if party == "regulator" else {})}
            values = peers | own | settings.get(party, {})
            homes.append(Home.create(self.home(party), party, _NAMES[party], values))
        for home in homes:
            for party in PARTIES:
                home.trust(self.home(party) / f"{party}.pem")

    def __enter__(self) -> Self:
        """Starts all three. Call `wait` before using them."""
        for party in PARTIES:
            self.start(party)
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes.values():
            process.kill()
        for party in list(self.processes):
            self.stop(party)

    def add_modeler(self, name: str = "") -> str:
        """Have the running regulator serve one more, and start it. Returns its key."""
        number = len(self.addresses) - 1
        key, (port,) = f"modeler-{number}", free_ports(1)
        address = self.addresses[key] = f"127.0.0.1:{port}"
        values = self._peers | {"listen": address, "modeler_address": address}
        home = Home.create(
            self.home(key), "modeler", name or f"{_NAMES['modeler']} {number}", values
        )
        for party in ("regulator", "coordinator"):
            home.trust(self.home(party) / f"{party}.pem")
        with Regulator(self.home("regulator")) as regulator:
            regulator.add_modeler(key, home.root, address)
        self.start(key)
        return key

    def home(self, party: str) -> Path:
        return self.folder / party

    def log(self, party: str) -> Path:
        return self.folder / f"{party}.log"

    def start(self, party: str, program: tuple[str, ...] = ("-m", "blindfair_services")) -> None:
        command = [
            sys.executable,
            "-P",
            *program,
            "serve",
            "--home",
            str(self.home(party)),
            "--attached",
        ]
        # The caller's own settings, such as a database's URL, are not for these daemons.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("BLINDFAIR_")}
        with self.log(party).open("ab") as log:
            self.processes[party] = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=environment,
                start_new_session=True,
            )

    def stop(self, party: str) -> int:
        process = self.processes.pop(party)
        process.terminate()
        process.communicate()
        return process.returncode

    def wait(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        for party, process in self.processes.items():
            with Operator(self.home(party)) as operator:
                while not _healthy(operator):
                    if process.poll() is not None or time.monotonic() > deadline:
                        said = self.log(party).read_text().strip().rpartition("\n")[2]
                        raise UnavailableError(f"The {party} did not start. {said}")
                    time.sleep(0.05)


def _healthy(operator: Operator) -> bool:
    try:
        operator.check_health()
    except BlindfairError:
        return False
    return True
