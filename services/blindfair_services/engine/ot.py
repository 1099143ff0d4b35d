"""Correlated oblivious transfer in bulk, secure against a receiver that deviates.

Source: Roy, "SoftSpokenOT" (2022), with 32 trees of depth 4, so a transfer costs 4 bytes.

The sender holds one secret Δ and gets a random block q per transfer. The receiver gives a bit c
and gets q ⊕ c·Δ. The sender learns nothing. A receiver that deviates can test a guess at some bits
of Δ, and is caught unless the guess is right. After the set-up, only the receiver sends.
"""

import hashlib
import hmac
import os

import numpy as np
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from numpy.typing import NDArray

from blindfair.errors import CheckFailedError
from blindfair_services.engine import base_ot, kernels, trees
from blindfair_services.engine.blocks import BLOCK, Blocks, Hasher, from_bytes, words, xor
from blindfair_services.engine.channel import Run
from blindfair_services.engine.kernels import Words
from blindfair_services.engine.trees import DEPTH, LEAVES

TREES = 128 // DEPTH  # bit j of tree t's digit is bit j·TREES + t of Δ
BATCH = 1 << 17


class Receiver:
    def __init__(self, run: Run) -> None:
        self._channel = run.channel
        keys, self.session = base_ot.send(run, 128)
        self._hasher = Hasher(self.session, "OT")
        leaves = trees.build(run.channel, self._hasher, keys.reshape(2, DEPTH, TREES))
        self._seeds, tags = _seeds_and_tags(self.session, leaves)
        proof = trees.xor_all(tags).tobytes() + hashlib.sha256(tags.tobytes()).digest()
        run.channel.send("OT trees", proof)
        self._transcript = hashlib.sha256(self.session + proof)

    def extend(self, choices: NDArray[np.uint8]) -> Blocks:
        """The block q ⊕ c·Δ for each bit c of a flat array."""
        starts = range(0, len(choices), BATCH)
        return _join([self._batch(choices[start : start + BATCH]) for start in starts])

    def _batch(self, choices: NDArray[np.uint8]) -> Blocks:
        length = _padded_words(len(choices))
        packed = np.packbits(choices, bitorder="little").tobytes()
        chosen = np.frombuffer(packed + os.urandom(8 * length - len(packed)), np.uint64)
        corrections = np.empty((TREES, length), np.uint64)
        columns = np.empty((DEPTH, TREES, length), np.uint64)
        for part, total, by_bit in _stream_sums(self._hasher, self._seeds, length):
            corrections[part], columns[:, part] = total ^ chosen, by_bit
        self._send(corrections, chosen, columns.reshape(128, length))
        return _rows(columns, len(choices))

    def _send(self, corrections: Words, chosen: Words, columns: Words) -> None:
        self._transcript.update(corrections.data)
        challenge = self._transcript.digest()
        proof = _linear_hash(challenge, chosen[None]).tobytes()
        proof += hashlib.sha256(_linear_hash(challenge, columns).tobytes()).digest()
        self._channel.send("OT corrections", corrections)
        self._channel.send("OT columns", proof)


class Sender:
    def __init__(self, run: Run) -> None:
        self._channel = run.channel
        self.delta = from_bytes(os.urandom(16))
        self.delta.view(np.uint8)[0] |= 1  # a wire's two labels differ in colour
        self._bits = np.unpackbits(self.delta.view(np.uint8), bitorder="little")
        keys, self.session = base_ot.receive(run, self._bits)
        self._hasher = Hasher(self.session, "OT")
        bits = self._bits.reshape(DEPTH, TREES)
        leaves = trees.learn(run.channel, self._hasher, keys.reshape(DEPTH, TREES), bits)
        self._seeds, tags = _seeds_and_tags(self.session, leaves)
        proof = run.channel.receive("OT trees", 32 * TREES + 32)
        check_trees(tags, np.packbits(bits, axis=0, bitorder="little")[0], proof)
        self._transcript = hashlib.sha256(self.session + proof)

    def extend(self, count: int) -> Blocks:
        """The block q of each transfer."""
        return _join([self._batch(min(BATCH, count - start)) for start in range(0, count, BATCH)])

    def _batch(self, count: int) -> Blocks:
        length = _padded_words(count)
        corrections = self._channel.receive_array("OT corrections", (TREES, length), np.uint64)
        masks = -self._bits.astype(np.uint64).reshape(DEPTH, TREES, 1)
        columns = np.empty((DEPTH, TREES, length), np.uint64)
        for part, _, by_bit in _stream_sums(self._hasher, self._seeds, length):
            np.bitwise_xor(by_bit, masks[:, part] & corrections[part], out=columns[:, part])
        self._transcript.update(corrections.data)
        hashes = _linear_hash(self._transcript.digest(), columns.reshape(128, length))
        check_columns(hashes, self._bits, self._channel.receive("OT columns", 48))
        return _rows(columns, count)


def check_trees(tags: Blocks, digits: NDArray[np.uint8], proof: bytes) -> None:
    """The leaves that the sender learned are those of one tree, whatever its digit is."""
    tags[0] = xor(from_bytes(proof[:-32]).reshape(TREES, 2), trees.xor_all(tags[1:]))
    in_order = tags[np.arange(LEAVES)[:, None] ^ digits, np.arange(TREES)]
    if not hmac.compare_digest(hashlib.sha256(in_order.tobytes()).digest(), proof[-32:]):
        raise CheckFailedError("ot")


def check_columns(hashes: Blocks, delta_bits: NDArray[np.uint8], proof: bytes) -> None:
    """Every column was corrected with the same choices."""
    theirs = np.where(delta_bits, xor(hashes, from_bytes(proof[:16])), hashes)
    if not hmac.compare_digest(hashlib.sha256(theirs.tobytes()).digest(), proof[16:]):
        raise CheckFailedError("ot")


def _seeds_and_tags(session: bytes, leaves: Blocks) -> tuple[Blocks, Blocks]:
    """Derive from each leaf a seed, and an independent 256-bit tag that binds it."""
    digests = (hashlib.sha512(session + leaf.tobytes()).digest() for leaf in leaves.flat)
    parts = from_bytes(b"".join(digests)).reshape(LEAVES, TREES, 4)
    return parts[..., 0].copy(), parts[..., 1:3].copy()


def _stream_sums(hasher: Hasher, seeds: Blocks, length: int) -> trees.Sums:
    return trees.stream_sums(hasher, seeds, length, np.uint64, by_xor=True)


def _padded_words(count: int) -> int:
    """Whole blocks, then one block of random choices, which hides the others in the check."""
    return 2 * (-(-count // 128) + 1)


def _linear_hash(challenge: bytes, strings: Words) -> Blocks:
    """GHASH of each row: its GMAC, less the part that does not depend on the message."""
    gmac, nonce = AESGCM(challenge[:16]).encrypt, bytes(12)
    tags = b"".join([gmac(nonce, b"", string.data) for string in strings.view(np.uint8)])
    return xor(from_bytes(tags), from_bytes(gmac(nonce, b"", bytes(strings[0].nbytes))))


def _rows(columns: Words, count: int) -> Blocks:
    rows = np.empty(columns.size // 2, BLOCK)
    kernels.transpose(columns.reshape(128, -1), words(rows))
    return rows[:count]


def _join(batches: list[Blocks]) -> Blocks:
    return batches[0] if len(batches) == 1 else np.concatenate([np.empty(0, BLOCK), *batches])
