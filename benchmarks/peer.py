"""SecretFlow SPU, run by uv in an environment of its own. Its answers are checked there."""

import json
from dataclasses import dataclass
from pathlib import Path

from benchmarks.deployment import execute
from benchmarks.report import Row
from benchmarks.workloads import Shape

NOTE = (
    "SPU 0.9.5 runs Cheetah, which has no dealer and assumes that both parties follow the "
    "protocol. Both are threads of one process with an in-memory link, on random data of the "
    "paper's shape in a 64-bit ring. Compiling and sharing the inputs are not counted. Its memory "
    "is that of the one process, JAX included."
)


@dataclass(frozen=True)
class PeerCost:
    seconds: float
    cpu_seconds: float
    bytes: float
    messages: float
    peak_bytes: float

    def row(self) -> Row:
        return {
            "s": self.seconds,
            "CPU s": self.cpu_seconds,
            "MB sent": self.bytes / 1e6,
            "messages": round(self.messages),
            "peak MB": round(self.peak_bytes / 1e6),
        }


def run(workload: str, shape: Shape, **options: int) -> dict[str, PeerCost]:
    """The cost from "cold" and, for certification, with keys "reused"."""
    options |= {"n": shape.n, "d": shape.d, "p": shape.p}
    flags = [f"--{name}={value}" for name, value in options.items()]
    script = Path(__file__).with_name("spu_peer.py")
    try:
        output = execute("uv", "run", "--quiet", script, workload, *flags)
    except FileNotFoundError:
        raise RuntimeError("SPU runs through uv. Install uv, or pass --no-spu.") from None
    return {name: PeerCost(**cost) for name, cost in json.loads(output.splitlines()[-1]).items()}
