"""A page whose example imports a package that blindfair does not install says how to get it."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.manual.test_links import MANUAL, ROOT


def test_examples_name_the_packages_that_they_need():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    installed = {re.match(r"[\w-]+", line)[0] for line in project["dependencies"]}
    distributions = packages_distributions()
    for page in MANUAL:
        text = page.read_text("utf-8")
        code = "".join(re.findall(r"(?ms)^```python.*?^```", text))
        modules = set(re.findall(r"(?m)^(?:from|import) (\w+)", code))
        named = " ".join(re.findall(r"pip install ([\w -]+)", text)).split()
        for module in modules - {"blindfair", "blindfair_services", *sys.stdlib_module_names}:
            assert {*distributions[module]} & {*installed, *named}, f"{page.name}: {module}"
