import re

import blindfair as bf
from tests.manual.guides import ROOT, Reader, blocks


def test_the_browser_guide(tmp_path):
    with Reader(tmp_path) as reader:
        printed = [reader.follow(block) for block in blocks(ROOT / "docs/guides/browser.md")]
        (link,) = re.findall(r"^http://127\.0\.0\.1:\S+$", printed[0], re.M)
        assert bf.User(link).status().state == "invited"
        assert bf.User((reader.folder / "link.txt").read_text()).status().purposes == ("audit",)
    assert len(list((reader.folder / "fair").iterdir())) == 7
