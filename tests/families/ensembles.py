"""Random plain trees, and their decisions by the plainest possible walk."""

import math

import numpy as np
import polars as pl

from blindfair.families.trees.plain import Among, Cut

JOBS = ["clerk", "cook", "nurse", "pilot", "smith", ""]


def people(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "age": rng.integers(18, 70, rows),
            "debt": [None if rng.random() < 0.2 else round(rng.normal(), 1) for _ in range(rows)],
            "job": [job or None for job in rng.choice([*JOBS, "unheard of"], rows).tolist()],
        },
        schema_overrides={"debt": pl.Float64, "job": pl.String},
    )


def tree(rng, depth, *, ragged=True, leaf=None, top=True):
    if depth == 0 or (ragged and not top and rng.random() < 0.3):
        return float(leaf(rng) if leaf else rng.normal())
    left, right = (tree(rng, depth - 1, ragged=ragged, leaf=leaf, top=False) for _ in range(2))
    kind, blank_left = rng.integers(3), bool(rng.integers(2))
    if kind == 0:
        return Cut("age", float(rng.integers(18, 70)), left, right, blank_left)
    if kind == 1:
        cuts = [round(rng.normal(), 1)] * 6 + [math.inf, -math.inf] * (ragged and not top)
        return Cut("debt", float(rng.choice(cuts)), left, right, blank_left)
    return Among("job", rng.choice(JOBS, rng.integers(1, 4), replace=False).tolist(), left, right)


def leaf_of(node, row):
    while not isinstance(node, float):
        cell = row[node.column]
        if isinstance(node, Among):
            left = (cell or "") in node.categories
        else:
            left = node.blank_left if cell is None else cell <= node.cut
        node = node.left if left else node.right
    return node


def raw_outputs(trees, table):
    return np.array([sum(leaf_of(one, row) for one in trees) for row in table.to_dicts()])
