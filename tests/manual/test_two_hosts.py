"""The deployment page, followed on two hosts that are network namespaces."""

import json
import os
import secrets
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from tests.manual.guides import ROOT, Reader, blocks
from tests.system.world import people, threshold_model

ADDRESSES = {"modeler": "192.0.2.1", "regulator": "192.0.2.2"}


def ip(*arguments):
    return subprocess.run(["ip", *arguments], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def hosts(tmp_path):
    """Each has its own folder and network stack, and a link to the other alone."""
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("network namespaces need root and the ip command")
    spaces = {host: f"blindfair-{host}-{secrets.token_hex(3)}" for host in ADDRESSES}
    with ExitStack() as stack:
        for space in spaces.values():
            try:
                ip("netns", "add", space)
            except subprocess.CalledProcessError as error:
                pytest.skip(f"cannot make a network namespace: {error.stderr}")
            stack.callback(ip, "netns", "delete", space)
        near, far = spaces.values()
        ip("-n", near, "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", far)
        readers = {}
        for host, space in spaces.items():
            ip("-n", space, "address", "add", f"{ADDRESSES[host]}/24", "dev", "wire")
            for device in ("wire", "lo"):
                ip("-n", space, "link", "set", device, "up")
            reader = Reader(tmp_path / host, ["ip", "netns", "exec", space], rewrite=str)
            readers[host] = stack.enter_context(reader)
        yield readers


def post(sender, recipient):
    (recipient.folder / "inbox").mkdir(exist_ok=True)
    for file in sender.folder.glob("outbox/*"):
        assert "PRIVATE KEY" not in file.read_text()
        shutil.copy(file, recipient.folder / "inbox")


def bytes_on_the_wire(host):
    (link,) = json.loads(host.type("ip -json -stats link show wire"))
    return link["stats64"]["rx"]["bytes"] + link["stats64"]["tx"]["bytes"]


def test_two_parties_set_up_alone_and_work_across_the_link(hosts):
    modeler, regulator = hosts["modeler"], hosts["regulator"]
    for block in blocks(ROOT / "docs/guides/deployment.md"):
        hosts[block.options["host"]].follow(block)
        post(modeler, regulator)
        post(regulator, modeler)

    table = people(2000)  # of 400, noise fails the fair model once in 350 times
    table.drop("sex").write_csv(modeler.folder / "history.csv")
    table.drop("sex", "repaid").write_csv(regulator.folder / "applicants.csv")
    threshold_model(table, "skill", 5).save(modeler.folder / "fair.json")
    regulator.type("blindfair cohort propose c --home home --attribute sex=Female,Male --notice Hi")
    modeler.type("blindfair cohort accept c --home home")
    regulator.type(
        "blindfair invite c --home home --table applicants.csv --out invitations.csv\n"
        "blindfair load c applicants.csv --home home"
    )

    # The people sit at the modeler's end of the link, so that their one upload crosses it.
    (desk := modeler.folder.parent / "people").mkdir()
    shutil.move(regulator.folder / "invitations.csv", desk)
    table.select("id", "sex").write_csv(desk / "answers.csv")
    modeler.type("blindfair submit ../people/invitations.csv --table ../people/answers.csv")

    modeler.type("blindfair load c history.csv --home home --label repaid --positive 1")
    before = bytes_on_the_wire(modeler)
    trained, certified = (
        json.loads(modeler.type(f"blindfair {job} --home home --json"))
        for job in ("train c --method lagrangian --constraint 0.01", "certify c fair.json")
    )
    assert (trained["people"], certified["people"], certified["verdict"]) == (2000, 2000, "pass")
    assert bytes_on_the_wire(modeler) - before > trained["bytes"] + certified["bytes"] > 100_000
    said = modeler.type("blindfair verify certificate.json --trust inbox/regulator.pem")
    assert said.startswith("Valid")
