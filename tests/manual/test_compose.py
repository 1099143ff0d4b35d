"""The compose files, as far as they can be tried without a Docker engine."""

import json
import re
import shutil
import subprocess
from ipaddress import ip_address
from urllib.parse import quote

import pytest

import blindfair as bf
from blindfair.crypto.identity import PARTIES
from blindfair_services.runtime import settings
from tests.api.client import Api
from tests.manual.guides import PORTS, ROOT, plain_environment, port_mapper
from tests.manual.stack import Stack, mounts, services_in
from tests.system.world import SEX, eventually, holding

TOGETHER = ROOT / "compose.yaml"
APART = {party: ROOT / "deploy" / party / "compose.yaml" for party in PARTIES}
FILES = pytest.mark.parametrize("file", [TOGETHER, *APART.values()], ids=["together", *APART])
HOME = "/var/lib/blindfair"


@pytest.fixture(scope="module")
def compose():
    for command in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(command[0]):
            found = subprocess.run([*command, "version"], capture_output=True)
            if found.returncode == 0:
                return command
    pytest.skip("Docker Compose is not installed")


@FILES
def test_compose_reads_a_file_as_these_tests_do(compose, file):
    command = [*compose, "--file", file, "--profile", "demo", "config", "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, env=plain_environment())
    assert (done.returncode, done.stderr) == (0, "")
    theirs, ours = json.loads(done.stdout)["services"], services_in(file)
    assert theirs.keys() == ours.keys()
    for name, service in theirs.items():
        assert service["command"] == ours[name]["command"]
        assert service.get("environment") == ours[name].get("environment")
        assert service["build"] == {"context": str(ROOT), "dockerfile": "deploy/Dockerfile"}


@FILES
def test_every_container_is_unprivileged_and_can_write_its_volumes(file):
    dockerfile = (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", "")
    owned = re.search(r"install -d -o blindfair -g blindfair (.*)", dockerfile)[1].split()
    user = re.search(r"^USER (.*)", dockerfile, re.M)[1]
    assert not user.startswith(("0", "root"))
    for name, service in services_in(file).items():
        assert (service["user"], service["read_only"], service["cap_drop"]) == (user, True, ["ALL"])
        assert ("healthcheck" in service) == (name in PARTIES)
        written = [mount.split(":")[1] for mount in service["volumes"] if mount[-3:] != ":ro"]
        assert set(written) <= set(owned)


@FILES
def test_compiled_kernels_are_kept_in_the_partys_own_volume(file):
    cache = re.search(r"NUMBA_CACHE_DIR=(\S+)", (ROOT / "deploy/Dockerfile").read_text())[1]
    daemons = [service for name, service in services_in(file).items() if name in PARTIES]
    assert cache.startswith(f"{HOME}/") and all(HOME in mounts(one) for one in daemons)


@pytest.mark.parametrize("gateway", ["172.17.0.1", "172.31.0.1", "192.168.0.1", "192.168.240.1"])
def test_the_proxy_is_believed_from_each_of_dockers_default_pools(monkeypatch, gateway):
    for name, value in services_in(APART["regulator"])["regulator"]["environment"].items():
        monkeypatch.setenv(name, value)
    assert any(ip_address(gateway) in network for network in settings.parse({}).web_proxy)


def test_a_home_is_mounted_only_by_its_own_party():
    for name, service in services_in(TOGETHER).items():
        homes = set(mounts(service).values()) & set(PARTIES)
        assert homes == {name.partition("-")[0]} & set(PARTIES)


@pytest.fixture
def ports():
    mapper = port_mapper()
    with holding(mapper(f":{port}") for port in PORTS):
        yield mapper


def test_the_demo_profile_runs_and_a_second_up_keeps_keys_and_data(tmp_path, ports):
    with Stack(TOGETHER, tmp_path, ports) as stack:
        stack.start()
        assert re.search(r"unconstrained .* fail\n", stack.run("demo"))
        assert len((stack.volume("demo-out") / "decisions.csv").read_text().split()) == 16_385
        roots = {path.name: path.read_text() for path in stack.volume("trust").iterdir()}
        assert sorted(roots) == sorted(f"{party}.pem" for party in PARTIES)
        assert not any("PRIVATE" in root for root in roots.values())
        assert stack.down() == [0, 0, 0]
        assert not stack.healthy("modeler")

        stack.start()
        again = [*stack.services["demo"]["command"], "--rows=1000", "--json"]
        assert json.loads(stack.run("demo", *again))["certify"]["people"] == 1000
        assert {path.name: path.read_text() for path in stack.volume("trust").iterdir()} == roots
        regulator = bf.Regulator(stack.volume("regulator"))
        assert len(regulator.cohorts()) == 4 + len(regulator.certificates())  # each monitored

        (invitation,) = regulator.invite(regulator.cohorts()[0].terms.name, ["a visitor"])
        assert "127.0.0.1:7404:7404" in stack.services["regulator"]["ports"]
        assert invitation.link.startswith(ports("http://127.0.0.1:7404/#"))
        assert bf.User(invitation.link).status().state == "invited"

        assert stack.services["modeler"]["ports"] == ["127.0.0.1:7405:7405"]
        api = Api(ports("127.0.0.1:7405"), bf.Credentials(stack.volume("modeler")).add_token("a"))
        newest = max(bf.Modeler(stack.volume("modeler")).certificates(), key=lambda c: c.valid_from)
        assert api.call(f"/v1/model?kind={quote(newest.decision)}").json["certificate"] == newest.id


def test_each_party_comes_up_from_its_own_file(tmp_path, ports):
    modeler, regulator, coordinator = stacks = [
        Stack(file, tmp_path / f"{party}-host" / party, ports) for party, file in APART.items()
    ]
    with modeler, regulator, coordinator:
        roots = {}
        for party, stack in zip(APART, stacks, strict=True):
            stack.run(party, "blindfair", "init", party, "--name", f"The {party}")
            roots[party] = stack.run(party, "cat", f"{HOME}/{party}.pem")
        for party, stack in zip(APART, stacks, strict=True):
            others = [other for other in PARTIES if other != party]
            for other in others:
                (stack.volume("../roots") / f"{other}.pem").write_text(roots[other])
            stack.run(party, "blindfair", "trust", *(f"/roots/{other}.pem" for other in others))
            stack.start()
        for party, stack in zip(APART, stacks, strict=True):
            stack.await_health(party)

        authority = bf.Regulator(regulator.volume("home"), ports("127.0.0.1:7402"))
        authority.propose(bf.Terms(name="loans", attributes=[SEX], notice="For a test."))
        modeler.run("modeler", "blindfair", "cohort", "accept", "loans")
        (invitation,) = authority.invite("loans", ["007"])
        behind_proxy = ports("http://127.0.0.1:7404/")
        link = invitation.link.replace("https://regulator.example/", behind_proxy)
        bf.User(link).submit({"sex": "Female"})
        assert bf.User(invitation).status().state == "submitted"
        bank = bf.Modeler(modeler.volume("home"), ports("127.0.0.1:7401"))
        eventually(lambda: bank.cohort("loans").submissions == 1)
