"""Arrays of 128-bit blocks, and the fixed-key AES that stretches and hashes them.

With π for AES decryption under a public key that is fresh for each run and purpose:

    expand(s, i) = π(s ⊕ i) ⊕ s ⊕ i     for independent secret seeds s
    hash(x, i)   = expand(π(x), i)      for labels, which are correlated by Δ

Up to the public term i, `hash` is the tweakable circular correlation robust hash of Guo, Katz,
Wang and Yu, "Efficient and Secure Multiparty Computation from Fixed-Key Block Ciphers" (2020).

π is computed in CBC mode, whose chaining is then undone: OpenSSL has its widest vector code for
that mode, and none for ECB.
"""

import hashlib
import os
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from blindfair_services.engine import kernels
from blindfair_services.engine.kernels import Words

BLOCK = np.dtype("V16")
Blocks = NDArray[np.void]
_WORD = np.dtype(np.uint64)
CACHE_BYTES = 512 << 10  # AES works on pieces of about this size, which stay in the cache
_FEW_WORDS = 512  # the system gives so many sooner than a cipher is set up


def words(array: NDArray[Any]) -> Words:
    """The same bytes as a flat array of words; a view where that is possible."""
    return array.ravel().view(_WORD)


def xor(a: Blocks, b: Blocks) -> Blocks:
    a, b = broadcast(a, b)
    return np.ndarray(a.shape, BLOCK, words(a) ^ words(b))


def broadcast(a: Blocks, b: Blocks) -> tuple[Blocks, Blocks]:
    if a.shape == b.shape:
        return a, b
    pair = np.empty((2, *np.broadcast(a, b).shape), BLOCK)
    pair[0], pair[1] = a, b
    return pair[0], pair[1]


def from_bytes(data: bytes) -> Blocks:
    return np.frombuffer(data, BLOCK).copy()


class RandomBytes:
    """Secret random bytes, faster than the system gives them."""

    def __init__(self) -> None:
        self._stream = Cipher(algorithms.AES(os.urandom(16)), modes.CTR(bytes(16))).encryptor()

    def __call__(self, count: int) -> NDArray[np.uint8]:
        return np.frombuffer(self._stream.update(bytes(count)), np.uint8)


def random_words(count: int) -> Words:
    random = os.urandom(8 * count) if count < _FEW_WORDS else RandomBytes()(8 * count).data
    return np.frombuffer(random, np.uint64).copy()


class Hasher:
    """One stream of tweaks, none used twice. Both parties make the same calls in the same order.

    Inputs are words of shape (copies, 2·n). Block i has the same tweaks in every copy, so the
    garbler passes a wire's two labels as two copies. Results have shape (copies, n, 2·width), and
    the next call overwrites them, so they cannot be its input.
    """

    def __init__(self, session: bytes, purpose: str) -> None:
        key = hashlib.sha256(session + purpose.encode()).digest()[:16]
        self._decrypt = Cipher(algorithms.AES(key), modes.CBC(bytes(16))).decryptor().update_into
        self._chain = np.zeros(2, np.uint64)  # the last block that went in
        self._tweak = 0
        self._allocate(0)

    def expand(self, seeds: Words, width: int = 1) -> Words:
        copies, count, size = len(seeds), seeds.shape[1] // 2, seeds.size * width
        if size > self._size:
            self._allocate(size)
        plain, cipher = self._plain[:size], self._cipher[:size]
        kernels.add_tweaks(seeds, self._tweak, width, plain)
        self._tweak += count * width
        self._decrypt(self._plain_bytes[: 8 * size], self._cipher_bytes)
        kernels.unchain(plain, self._chain, True, cipher)
        return cipher.reshape(copies, count, 2 * width)

    def hash(self, labels: Words, width: int = 1) -> Words:
        if labels.size * width > self._size:
            self._allocate(labels.size * width)
        flat, permuted = labels.reshape(-1), self._cipher[: labels.size]
        self._decrypt(flat.view(np.uint8).data, self._cipher_bytes)
        kernels.unchain(flat, self._chain, False, permuted)
        return self.expand(permuted.reshape(labels.shape), width)

    def _allocate(self, size: int) -> None:
        self._size = size
        self._plain = np.empty(size, np.uint64)
        self._cipher = np.empty(size + 2, np.uint64)  # update_into asks for a spare block
        self._plain_bytes = self._plain.view(np.uint8).data
        self._cipher_bytes = self._cipher.view(np.uint8).data
