"""The guide's own `curl` lines, against the sandbox."""

import json
import re

import blindfair as bf
from tests.manual.guides import ROOT, Reader, blocks

PAGE = ROOT / "docs/guides/http-api.md"


def replies(printed):
    return json.loads(f"[{printed.replace('}{', '},{')}]")


def test_the_guide_to_the_http_api(tmp_path):
    with Reader(tmp_path) as reader:
        printed = [reader.follow(block) for block in blocks(PAGE)]
        assert reader.follow(blocks(PAGE)[2]) == printed[2]  # the same key, so the same receipt
    model, decision, outside, hand_off, problem = replies("".join(printed[2:]))
    assert [feature["label"] for feature in model["features"]] == ["Years of education"]

    shown = json.loads(re.search(r"```json\n(.*?)```", PAGE.read_text("utf-8"), re.S)[1])
    assert shown.keys() == decision.keys()
    assert shown.pop("receipt").items() < decision["receipt"].items()
    assert re.fullmatch(shown.pop("link").replace("…", ".+"), decision["link"])
    assert shown.items() < decision.items()

    root = bf.load_root(reader.folder / "modeler/modeler.pem")
    bf.OutsideReceipt.from_json(json.dumps(outside["receipt"])).verify(root)
    assert hand_off["link"].startswith((reader.folder / "web-url").read_text().strip())
    assert [fault["pointer"] for fault in problem["errors"]] == ["/features/education-num"]
    assert (reader.folder / "api-token").stat().st_mode & 0o077 == 0
