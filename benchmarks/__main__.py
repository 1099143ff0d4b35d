"""Measure blindfair between real daemons, beside its peers, and judge it against its targets.

Needs Linux, uv for the peers, and wrk. Run it on an idle machine. A missed target leaves the
exit code 0. A wrong result or a section that breaks makes it 1.
"""

import argparse
import importlib
import os
import platform
import re
import sys
import time
import traceback
from pathlib import Path

from benchmarks import datasets
from benchmarks.report import Report
from benchmarks.workloads import Options

SECTIONS = (
    "certify",
    "trees",
    "neural",
    "train",
    "audit",
    "findings",
    "importing",
    "schema",
    "network",
    "scale",
    "standing",
    "modelers",
    "service",
    "api",
    "storage",
    "web",
    "registry",
    "startup",
)


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)} [all]")
    add("--data", type=Path, metavar="DIR", help="the folder of the paper's five sets")
    add("--repeats", type=int, default=3, metavar="N", help="runs behind each median [3]")
    add("--json", type=Path, metavar="FILE", help="also write the figures here, unrounded")
    add("--quick", action="store_true", help="tiny sizes, to try the benchmark itself")
    add("--no-spu", action="store_true", help="leave SPU out")
    add("--batch-64", action="store_true", help="also train at batch 64, which takes minutes")
    parsed = parser.parse_args(arguments)
    if unknown := set(parsed.sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)!r}; choose from {', '.join(SECTIONS)}")
    if not 1 <= parsed.repeats <= 50:
        parser.error("give --repeats from 1 to 50")
    if parsed.data and not (parsed.data / "datasets.json").is_file():
        parser.error(f"{parsed.data} has no datasets.json; name the folder of the five sets")
    if parsed.json and not parsed.json.parent.is_dir():
        parser.error(f"there is no folder {parsed.json.parent} for --json")
    if sys.platform != "linux":
        parser.error("CPU time and memory are read from /proc, so run this on Linux")
    return parsed


def machine() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return (
        f"{len(os.sched_getaffinity(0))} cores of {named[1] if named else platform.machine()}, "
        f"{memory / 1e9:.0f} GB, Python {platform.python_version()}, "
        f"load average {os.getloadavg()[0]:.2f} at the start"
    )


def main(arguments: list[str] | None = None) -> int:
    parsed = parse(arguments)
    options = Options(
        data=parsed.data or datasets.DEFAULT_FOLDER,
        repeats=parsed.repeats,
        quick=parsed.quick,
        spu=not parsed.no_spu,
        batch_64=parsed.batch_64,
    )
    report = Report(machine(), options.repeats, options.quick)
    for name in dict.fromkeys(parsed.sections or SECTIONS):
        start = time.perf_counter()
        try:
            importlib.import_module(f"benchmarks.sections.{name}").run(options, report)
        except Exception as error:  # the other sections' figures are still worth having
            traceback.print_exc()
            report.failures[name] = " ".join(f"{type(error).__name__}: {error}".split())
        print(f"[{name} took {time.perf_counter() - start:.0f} s]", file=sys.stderr)
    report.conclude()
    if parsed.json:
        parsed.json.write_text(report.to_json())
    return 1 if report.failures else 0


if __name__ == "__main__":
    sys.exit(main())
