# /// script
# requires-python = "==3.11.*"
# dependencies = ["spu==0.9.5", "jax==0.4.34", "jaxlib==0.4.34", "numpy==1.26.4"]
# ///
"""Time SecretFlow SPU's Cheetah protocol on our workloads, and check it against numpy.

    uv run benchmarks/spu_peer.py certify --n 16384 --d 51 --p 1
    uv run benchmarks/spu_peer.py train --n 16384 --d 51 --p 1 --batch 1024 --steps 160
    uv run benchmarks/spu_peer.py trees --n 2048 --d 14 --trees 100 --depth 4
    uv run benchmarks/spu_peer.py network --n 2048 --d 50 --first 64 --second 32

The modeler and the regulator are two threads joined by SPU's in-memory link. Prints one JSON line
of medians over both parties. `cold` has key and OT set-up, without compiling or sharing the inputs.
`reused` (certification only) is the next run, with the same keys and any leftover triples.
Certification is checked on both sides of the true threshold. A wrong answer exits with an error.
"""

import argparse
import json
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from spu import api, libspu
from spu.utils import frontend

Array = Any  # numpy when checking, a JAX tracer when compiling
MODELER, REGULATOR, SHARED, PUBLIC = 0, 1, -1, -2
SCALE = 2**16  # certification runs on integers, which spares SPU all truncation
BOUND, RATE, DUAL_RATE = 0.01, 2**-4, 2**-4
TRAFFIC = re.compile(r"send bytes (\d+), recv bytes (\d+), send actions (\d+), recv actions (\d+)")


@dataclass
class Workload:
    program: Callable[..., Array]
    owners: list[int]
    runs: list[tuple[list[Array], Array]]  # (inputs, expected output); the first is cold
    tolerance: float = 0.0


def encode(values: Array) -> Array:
    return np.rint(values * SCALE).astype(np.int64)


def certify(x: Array, z: Array, theta: Array) -> Workload:
    """One bit per column of Z: do the acceptance rates meet the p%-rule?"""

    def program(x: Array, z: Array, theta: Array, basis_points: Array) -> Array:
        accepted = (x @ theta >= 0).astype(jnp.int64)
        size, hits = z.sum(0), accepted @ z
        cross = jnp.stack([hits, accepted.sum() - hits]) * jnp.stack([len(x) - size, size])
        return jnp.all(10_000 * cross >= basis_points * cross[::-1], axis=0)

    inputs = [encode(x), z, encode(theta)]
    accepted = inputs[0] @ inputs[2] >= 0
    rates = np.array([[accepted[column == v].mean() for v in (0, 1)] for column in z.T])
    actual = 10_000 * rates.min(1) / rates.max(1)
    rules = [int(actual[0]), int(actual[0]) + 1]
    runs = [([*inputs, np.int64(rule)], actual >= rule) for rule in rules]
    return Workload(program, [REGULATOR, SHARED, MODELER, PUBLIC], runs)


def trees(x: Array, z: Array, count: int, depth: int) -> Workload:
    """Acceptances, in one group and in all, under an ensemble of secret, complete trees."""
    rng, (n, d), nodes = np.random.default_rng(1), x.shape, count * (2**depth - 1)
    levels = np.clip(np.rint(x * 40 + 128), 0, 255).astype(np.int32)
    picks = np.eye(d, dtype=np.int32)[rng.integers(d, size=nodes)].T
    cuts = rng.integers(64, 192, size=nodes, dtype=np.int32)
    leaves = rng.integers(-2048, 2048, size=(count, 2**depth), dtype=np.int32)

    def program(z: Array, levels: Array, picks: Array, cuts: Array, leaves: Array) -> Array:
        right, values = (levels @ picks >= cuts).reshape(n, count, -1), leaves[None]
        for level in reversed(range(depth)):
            low, high = values[..., : 2**level], values[..., 2**level :]
            values = low + right[..., 2**level - 1 : 2 ** (level + 1) - 1] * (high - low)
        accepted = (values.sum((1, 2)) >= 0).astype(np.int32)
        return jnp.stack([accepted @ z[:, 0], accepted.sum()])

    inputs = [z.astype(np.int32), levels, picks, cuts, leaves]
    owners = [SHARED, REGULATOR, MODELER, MODELER, MODELER]
    return Workload(program, owners, [(inputs, np.asarray(program(*inputs)))])


def network(x: Array, z: Array, units: list[int]) -> Workload:
    """Acceptances, in one group and in all, under a secret network of ReLU layers."""
    rng, secrets = np.random.default_rng(1), []
    for inputs, outputs in zip([x.shape[1], *units], [*units, 1], strict=True):
        weights = rng.normal(0, (2 / inputs) ** 0.5, (inputs, outputs))
        secrets += [weights, rng.normal(0, 0.1, outputs)]

    def program(z: Array, x: Array, *secrets: Array) -> Array:
        sums = x @ secrets[0] + secrets[1]
        for weights, biases in zip(secrets[2::2], secrets[3::2], strict=True):
            sums = (sums * (sums > 0)) @ weights + biases
        accepted = (sums[:, 0] >= 0).astype(np.int32)
        return jnp.stack([accepted @ z[:, 0], accepted.sum()])

    inputs = [z.astype(np.int32), *(each.astype(np.float32) for each in (x, *secrets))]
    owners = [SHARED, REGULATOR, *[MODELER] * len(secrets)]
    return Workload(program, owners, [(inputs, np.asarray(program(*inputs)))], len(x) / 500)


def train(x: Array, z: Array, y: Array, batch: int, steps: int) -> Workload:
    """Lagrangian SGD with the sigmoid clip(t + 1/2, 0, 1); theta stays shared."""
    (n, d), p = x.shape, z.shape[1]
    elementwise = batch * d <= 8192  # whichever way is faster

    def times(matrix: Array, vector: Array) -> Array:
        # Cheetah pays a fixed price per matrix product but caches scalar triples.
        return (matrix * vector).sum(1) if elementwise else matrix @ vector

    def step(xp: Any, xb: Array, yb: Array, a: Array, theta: Array, lam: Array) -> Array:
        t, u = times(xb, theta), (a * theta).sum(1)
        # One batch of comparisons serves both the sigmoid and the constraint.
        edges = xp.concatenate([t + 0.5, t - 0.5, u - BOUND, -u - BOUND])
        on = edges > 0
        cuts = [batch, 2 * batch, 2 * batch + p]
        low, high, over, under = xp.split(edges * on, cuts)
        pull = (xp.concatenate([lam, -lam]) * on[2 * batch :]).reshape(2, p).sum(0)
        gradient = times(xb.T, low - high - yb) * (1 / batch) + (a * pull[:, None]).sum(0)
        return theta - RATE * gradient, lam + DUAL_RATE * (over + under)

    def program(xs: Array, ys: Array, centred: Array, z: Array) -> Array:
        a = z.T @ centred * (1 / n)

        def body(i: Array, state: Array) -> Array:
            return step(jnp, xs[i % len(xs)], ys[i % len(xs)], a, *state)

        return jax.lax.fori_loop(0, steps, body, (jnp.zeros(d), jnp.zeros(p)))[0]

    xs, ys = x.reshape(-1, batch, d), y.reshape(-1, batch)
    a, state = (z - z.mean(0)).T @ x / n, (np.zeros(d), np.zeros(p))
    for i in range(steps):
        state = step(np, xs[i % len(xs)], ys[i % len(xs)], a, *state)
    run = ([xs, ys, x - x.mean(0), z], state[0])
    owners = [SHARED if elementwise else MODELER, MODELER, MODELER, SHARED]
    return Workload(program, owners, [run], tolerance=0.01)


def configure(settings: dict[str, Any], rank: int | None = None) -> libspu.RuntimeConfig:
    config = libspu.RuntimeConfig()
    if not config.ParseFromJsonString(json.dumps(settings)):
        raise SystemExit(f"SPU rejected the settings {settings}")
    config.experimental_enable_colocated_optimization = True  # one-party inputs stay private
    config.enable_pphlo_profile = rank == MODELER  # logs the traffic in both directions
    return config


def measure(
    work: Workload, settings: dict[str, Any], repeats: int, log: Path
) -> list[list[dict[str, float]]]:
    """For each repeat, which has new runtimes and so new keys, the cost of each run."""
    options = libspu.logging.LogOptions()
    options.enable_console_logger, options.system_log_path = False, str(log)
    libspu.logging.setup_logging(options)

    names = [f"in{i}" for i in range(len(work.owners))]
    vis = libspu.Visibility
    kinds = [vis.VIS_PUBLIC if owner == PUBLIC else vis.VIS_SECRET for owner in work.owners]
    executable, _ = frontend.compile(
        frontend.Kind.JAX, work.program, work.runs[0][0], {}, names, kinds, lambda _: ["out"]
    )
    io = api.Io(2, configure(settings))

    def run(parties: list[api.Runtime], inputs: list[Array], expected: Array) -> dict[str, float]:
        for name, value, kind, owner in zip(names, inputs, kinds, work.owners, strict=True):
            shares = io.make_shares(np.asarray(value), kind, max(owner, SHARED))
            for party, share in zip(parties, shares, strict=True):
                party.set_var(name, share)
        Path("/proc/self/clear_refs").write_text("5")  # the peak falls to the present size
        wall, cpu = time.perf_counter(), time.process_time()
        list(pool.map(lambda party: party.run(executable), parties))
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
        sent, received, sends, receives = map(int, TRAFFIC.findall(log.read_text())[-1])
        result = io.reconstruct([party.get_var("out") for party in parties])
        if (error := np.abs(result.astype(float) - expected).max()) > work.tolerance:
            raise SystemExit(f"SPU's answer differs from numpy's by {error}")
        return {
            "seconds": wall,
            "cpu_seconds": cpu,
            "bytes": sent + received,
            "messages": sends + receives,
            "peak_bytes": 1024 * peak,
        }

    def connect(repeat: int) -> list[api.Runtime]:
        link = libspu.link.Desc()
        link.id, link.recv_timeout_ms = f"repeat-{repeat}", 600_000
        for name in ("modeler", "regulator"):
            link.add_party(name, name)

        def party(rank: int) -> api.Runtime:
            return api.Runtime(libspu.link.create_mem(link, rank), configure(settings, rank))

        return list(pool.map(party, range(2)))

    with ThreadPoolExecutor(2) as pool:
        pairs = map(connect, range(repeats))
        return [[run(parties, *case) for case in work.runs] for parties in pairs]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workload", choices=["certify", "train", "trees", "network"])
    parser.add_argument("--n", type=int, default=16384, help="rows")
    parser.add_argument("--d", type=int, default=51, help="features")
    parser.add_argument("--p", type=int, default=1, help="sensitive attributes")
    parser.add_argument("--batch", type=int, default=1024)
    parser.add_argument("--steps", type=int, default=16)
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--depth", type=int, default=4)
    parser.add_argument("--first", type=int, default=64, help="units in a hidden layer")
    parser.add_argument("--second", type=int, default=32, help="units in the next")
    parser.add_argument("--ferret", type=int, choices=[0, 1], default=0, help="fewer bytes, slower")
    parser.add_argument("--repeats", type=int, default=1)
    args = parser.parse_args()
    training, narrow = args.workload == "train", args.workload in ("trees", "network")
    if training and args.n % args.batch:
        parser.error("--batch must divide --n")

    jax.config.update("jax_enable_x64", not narrow)
    rng = np.random.default_rng(0)
    x, theta = rng.normal(size=(args.n, args.d)), rng.normal(size=args.d) / args.d**0.5
    score = x @ theta
    y = (score + rng.normal(size=args.n) > 0).astype(float)
    bias = np.linspace(0.4, 0, args.p)  # column 0 is the most unfair
    z = (score[:, None] * bias + rng.normal(size=(args.n, args.p)) > 0).astype(np.int64)

    if args.workload == "trees":
        work = trees(x, z, args.trees, args.depth)
    elif args.workload == "network":
        work = network(x, z, [args.first, args.second])
    else:
        work = train(x, z, y, args.batch, args.steps) if training else certify(x, z, theta)
    settings = {
        "protocol": "CHEETAH",
        "field": "FM32" if narrow else "FM64",
        "cheetah_2pc_config": {  # only JSON sets these
            "ot_kind": "YACL_Ferret" if args.ferret else "YACL_Softspoken",
            "disable_matmul_pack": training,  # packing ciphertexts slows only training down
        },
    }
    if args.workload == "network":
        settings["fxp_fraction_bits"] = 12
    with tempfile.TemporaryDirectory() as folder:
        repeats = measure(work, settings, args.repeats, Path(folder, "spu.log"))
    medians = {
        name: {key: median(cost[key] for cost in costs) for key in costs[0]}
        for name, costs in zip(["cold", "reused"], zip(*repeats, strict=True), strict=False)
    }
    print(json.dumps(medians))


if __name__ == "__main__":
    main()
