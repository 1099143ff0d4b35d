import hashlib

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from blindfair_services.engine.blocks import Hasher


def test_hashes_are_as_defined_from_call_to_call():
    key = hashlib.sha256(b"run" + b"purpose").digest()[:16]
    aes = Cipher(algorithms.AES(key), modes.ECB()).decryptor()

    def permuted(block):
        return np.frombuffer(aes.update(block.tobytes()), np.uint64)

    def expanded(seed, tweak):
        tweaked = seed ^ np.uint64([tweak, 0])
        return permuted(tweaked) ^ tweaked

    rng, hasher, first = np.random.default_rng(0), Hasher(b"run", "purpose"), 0
    for count, width, hashing in [(3, 1, True), (0, 1, True), (70, 3, False), (1, 2, True)]:
        blocks = rng.integers(0, 2**64, (2, count, 2), np.uint64)
        found = (hasher.hash if hashing else hasher.expand)(blocks.reshape(2, -1), width)
        for copy, i, j in np.ndindex(2, count, width):
            seed = permuted(blocks[copy, i]) if hashing else blocks[copy, i]
            assert (
                found[copy, i, 2 * j : 2 * j + 2] == expanded(seed, first + i * width + j)
            ).all()
        first += count * width
