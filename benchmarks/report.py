"""Tables and targets, printed as Markdown when they are ready and kept for a JSON file."""

import json
import math
from collections.abc import Sequence
from operator import ge, gt, le, lt
from typing import Any

Row = dict[str, Any]

_TESTS = {"at least": ge, "at most": le, "over": gt, "under": lt}
_MET = {True: "met", False: "**missed**", None: "not judged"}


class Report:
    def __init__(self, machine: str, repeats: int, quick: bool) -> None:
        self._about = {"machine": machine, "repeats": repeats, "quick": quick}
        self.tables: list[Row] = []
        self.targets: list[Row] = []
        self.failures: dict[str, str] = {}
        print(f"# Benchmarks\n\n{machine}. Times are medians of {repeats} unless a note differs.")
        if quick:
            print("This quick run has tiny sizes, so it judges no target.")

    def table(self, title: str, rows: Sequence[Row], note: str) -> None:
        self.tables.append({"title": title, "rows": rows, "note": note})
        print(f"\n## {title}\n\n{markdown(rows)}\n\n{note}", flush=True)

    def target(self, work: str, measured: float | None, test: str, bound: float, unit: str) -> None:
        """`measured` is None if a figure that it needs, such as SPU's, was not taken."""
        judged = measured is not None and not self._about["quick"]
        met = bool(_TESTS[test](measured, bound)) if judged else None
        goal = f"{test} {bound:,} {unit}"
        self.targets.append({"work": work, "target": goal, "measured": measured, "met": met})

    def conclude(self) -> None:
        if self.targets:
            rows = [target | {"met": _MET[target["met"]]} for target in self.targets]
            results = [target["met"] for target in self.targets]
            counts = ", ".join(f"{results.count(key)} {word}" for key, word in _MET.items())
            print(f"\n## Targets\n\n{markdown(rows)}\n\n{counts.replace('*', '')}.")
        for section, reason in self.failures.items():
            print(f"\n**The {section} section failed, so it lacks figures.** {reason}")

    def to_json(self) -> str:
        header = {"format": "blindfair.benchmark", "version": 1, **self._about}
        body = {"tables": self.tables, "targets": self.targets, "failures": self.failures}
        return json.dumps(header | body, indent=1, ensure_ascii=False) + "\n"


def markdown(rows: Sequence[Row]) -> str:
    """A row may leave columns out."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    rules = ["---" if any(isinstance(row.get(c), str) for row in rows) else "--:" for c in columns]
    lines = [columns, rules, *([_cell(row.get(name)) for name in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: object) -> str:
    """Fractions get three significant digits."""
    if isinstance(value, float) and math.isfinite(value) and value:
        return f"{value:,.{max(2 - math.floor(math.log10(abs(value))), 0)}f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else str(value)
