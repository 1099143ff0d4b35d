"""Every path in the code that the manual names exists, as does each page that the code names."""

import re
from functools import cache

import pytest

from tests.manual.test_links import MANUAL, ROOT, prose

FOLDERS = [
    ".ci",
    "benchmarks",
    "client",
    "deploy",
    "docs",
    "examples",
    "proto",
    "services",
    "tests",
]
SOURCE = {".py", ".proto", ".ts", ".yaml", ".env"}
IN_A_HOME = ("keys/", "trust/", "vault/", "kernels/")
NOT_PATHS = {"race/ethnicity", "c/20", "operators/NAME.token"}


@cache
def tree():
    found = []
    pending = [*ROOT.glob("*.*"), *(ROOT / folder for folder in FOLDERS)]
    while pending:
        path = pending.pop()
        if path.is_file():
            found.append(path)
        elif path.name in FOLDERS or not path.name.startswith((".", "__pycache__", "node_modules")):
            pending.extend(path.iterdir())
    return found


def missing(text):
    """A path may leave out the folders above it, as in `engine/equality.py`."""
    named = re.findall(r"`([a-z_.][\w.-]*(?:/[\w./-]*|\.(?:py|proto|ts|yaml)))`", text)
    files = "".join(f"/{path.relative_to(ROOT)}/\n" for path in tree())
    paths = {name for name in named if not name.startswith(IN_A_HOME)} - NOT_PATHS
    return {path for path in paths if f"/{path.rstrip('/')}/" not in files}


@pytest.mark.parametrize("page", [ROOT / "README.md", *MANUAL], ids=lambda page: page.name)
def test_paths_in_the_manual(page):
    assert not missing(prose(page))


def test_a_wrong_path_is_found():
    wrong = {"engine/quality.py", "gine/", "jobs/equality.py", "nothing.py"}
    assert missing(" ".join(f"`{path}`" for path in [*wrong, "engine/equality.py"])) == wrong


def test_pages_named_in_the_code():
    texts = (path.read_text("utf-8") for path in tree() if path.suffix in SOURCE)
    named = {page for text in texts for page in re.findall(r"\bdocs/[\w/-]+\.md", text)}
    assert named and not [page for page in named if not (ROOT / page).exists()]
