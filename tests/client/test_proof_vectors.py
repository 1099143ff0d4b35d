"""Commitments and receipts' proofs, against known answers. Fixtures hold whole receipts."""

import json
from pathlib import Path

import pytest

from blindfair.crypto import range_proof
from blindfair.crypto.commitment import commit

VECTORS = json.loads((Path(__file__).parents[1] / "vectors/range_proofs.json").read_text())


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["name"])
def test_range_proofs(vector):
    context, blinding, commitment, proof = (
        bytes.fromhex(vector[name]) for name in ("context", "blinding", "commitment", "proof")
    )
    assert commit(vector["value"], int.from_bytes(blinding, "little")) == commitment
    assert range_proof.verify(context, commitment, vector["bits"], proof) == vector["valid"]
