"""No command writes over its own input, or over a party's keys."""

import shutil
from pathlib import Path

import pytest

from blindfair_services.runtime.home import Home

RELEASE = Path(__file__).parents[1] / "fixtures/0.1.0"


@pytest.mark.parametrize(
    "command",
    [
        "show audit.json --html audit.json",
        "show audit.json --html page --csv page",
        "certify c model.json --home h --out model.json",
        "certificate fetch --trust regulator.pem --address 127.0.0.1:1 --out regulator.pem",
        "invite c --table audit.json --home h --out ./audit.json",
        "train c --home analyst.pem --out analyst.pem",
        "train c --home h --out h/keys/root.pem",
        "operator add other --home h --out h/keys/root.pem",
        "operator add other --home h --out h/operator.pem",
        "backup h/settings.toml --home h",
    ],
)
def test_it_is_refused_before_any_work(blindfair, tmp_path, command):
    for name in ("audit.json", "model.json", "regulator.pem"):
        shutil.copy(RELEASE / name, tmp_path)
    Home.create(tmp_path / "h", "modeler", "M", {}).add_operator("a", tmp_path / "analyst.pem")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    said = blindfair(command)
    assert said.code == 2 and ("Choose another path" in said.err or "Two outputs" in said.err)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
