"""A compose file's services as plain processes, for a machine with no Docker engine.

Commands, environment, dependencies and health checks are the file's own. Volumes become folders,
hosts become loopback and ports become free ones. A path that a service has not mounted is left as
it is, so using it fails.
"""

import re
import shlex
import subprocess

import yaml

from tests.manual.guides import ROOT, plain_environment
from tests.system.world import eventually

_HOST = re.compile(r"(0\.0\.0\.0|localhost|(modeler|regulator|coordinator)(\.example)?)(?=:\d)")
_OF_THE_IMAGE = ("PATH", "NUMBA_CACHE_DIR")


def services_in(file):
    """With `extends` and `env_file` resolved."""
    services = yaml.safe_load(file.read_text())["services"]
    for name, own in services.items():
        if base := own.pop("extends", None):
            own = services[name] = services_in(file.parent / base["file"])[base["service"]] | own
        if settings := own.pop("env_file", None):
            lines = (file.parent / settings).read_text().splitlines()
            own["environment"] = dict(line.split("=", 1) for line in lines if line[:1].isalpha())
    return services


def mounts(service):
    """Each target's volume."""
    return {mount.split(":")[1]: mount.split(":")[0] for mount in service.get("volumes", ())}


def image_environment():
    text = (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", "")
    pairs = dict(pair.split("=") for pair in shlex.split(re.search(r"^ENV (.*)", text, re.M)[1]))
    return {name: value for name, value in pairs.items() if name not in _OF_THE_IMAGE}


class Stack:
    def __init__(self, file, folder, ports):
        self.services, self._folder, self._ports = services_in(file), folder, ports
        self._running, self._finished = {}, set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._running.values():
            process.kill()
            process.wait()

    def volume(self, name):
        folder = (self._folder / name).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def start(self):
        """As `up --detach`: everything that is in no profile."""
        for name, service in self.services.items():
            if "profiles" not in service:
                self._start(name)

    def run(self, name, *command):
        """As `run`. Returns what it printed."""
        self._meet_dependencies(name)
        done = self._execute(name, command or self.services[name]["command"])
        assert done.returncode == 0, f"{name}: {done.stderr}"
        return done.stdout

    def healthy(self, name):
        kind, *command = self.services[name]["healthcheck"]["test"]
        assert kind == "CMD"
        return self._execute(name, command).returncode == 0

    def await_health(self, name):
        def ready():
            assert self._running[name].poll() is None, self._log(name).read_text()
            return self.healthy(name)

        eventually(lambda: "serving" in self._log(name).read_text() or self._running[name].poll())
        eventually(ready)

    def down(self):
        """Returns the daemons' exit codes."""
        for process in self._running.values():
            process.terminate()
        codes = [process.wait() for process in self._running.values()]
        self._running, self._finished = {}, set()
        return codes

    def _start(self, name):
        if name in self._running or name in self._finished:
            return
        if "healthcheck" not in self.services[name]:
            self.run(name)
            self._finished.add(name)
            return
        self._meet_dependencies(name)
        with self._log(name).open("w") as log:
            arguments = self._arguments(name, self.services[name]["command"])
            self._running[name] = subprocess.Popen(**arguments, stdout=log, stderr=log)

    def _meet_dependencies(self, name):
        for other, need in self.services[name].get("depends_on", {}).items():
            self._start(other)
            if need["condition"] == "service_healthy":
                self.await_health(other)
            else:
                assert other in self._finished

    def _execute(self, name, command):
        return subprocess.run(**self._arguments(name, command), capture_output=True, text=True)

    def _log(self, name):
        return self.volume("logs") / f"{name}.log"

    def _arguments(self, name, command):
        service = self.services[name]

        def mapped(text):
            for target, volume in mounts(service).items():
                text = re.sub(f"(?:^|(?<==)){target}(?=/|$)", str(self.volume(volume)), text)
            return self._ports(_HOST.sub("127.0.0.1", text))

        own = image_environment() | service.get("environment", {})
        return {
            "args": [mapped(word) for word in command],
            "env": plain_environment() | {key: mapped(value) for key, value in own.items()},
            "cwd": self.volume("empty"),
        }
