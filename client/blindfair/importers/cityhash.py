"""CityHash64 in its first form (Pike and Alakuijala, 2011), by which CatBoost names categories.

Later releases of CityHash give other values, and the packages of that name wrap those.
"""

_MASK = (1 << 64) - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_K3, _MIX = 0xC949D7C7509E6557, 0x9DDFEA08EB382D69


def hash64(text: bytes) -> int:
    if len(text) <= 16:
        return _up_to_16(text) & _MASK
    if len(text) <= 32:
        return _up_to_32(text)
    return _up_to_64(text) & _MASK if len(text) <= 64 else _long(text)


def _word(text: bytes, start: int, size: int = 8) -> int:
    start %= len(text)
    return int.from_bytes(text[start : start + size], "little")


def _rotate(word: int, bits: int) -> int:
    word &= _MASK
    return (word >> bits | word << 64 - bits) & _MASK


def _fold(word: int) -> int:
    word &= _MASK
    return word ^ word >> 47


def _join(low: int, high: int) -> int:
    return _fold((high ^ _fold((low ^ high) * _MIX)) * _MIX) * _MIX & _MASK


def _up_to_16(text: bytes) -> int:
    size = len(text)
    if size > 8:
        return _join(_word(text, 0), _rotate(_word(text, -8) + size, size)) ^ _word(text, -8)
    if size >= 4:
        return _join(size + (_word(text, 0, 4) << 3), _word(text, -4, 4))
    if size:
        low, high = text[0] + (text[size // 2] << 8), size + (text[-1] << 2)
        return _fold(low * _K2 ^ high * _K3) * _K2
    return _K2


def _up_to_32(text: bytes) -> int:
    a, b, c, d = _word(text, 0) * _K1, _word(text, 8), _word(text, -8) * _K2, _word(text, -16) * _K0
    return _join(_rotate(a - b, 43) + _rotate(c, 30) + d, a + _rotate(b ^ _K3, 20) - c + len(text))


def _up_to_64(text: bytes) -> int:
    def half(a: int, z: int, second: int, third: int) -> tuple[int, int]:
        mixed = _rotate(a + z, 52) + _rotate(a, 37) + _rotate(a + second, 7)
        a += second + third
        return a + z, mixed + _rotate(a, 31)

    start = _word(text, 0) + (len(text) + _word(text, -16)) * _K0
    v = half(start, _word(text, 24), _word(text, 8), _word(text, 16))
    w = half(
        _word(text, 16) + _word(text, -32), _word(text, -8), _word(text, -24), _word(text, -16)
    )
    return _fold(_fold((v[0] + w[1]) * _K2 + (w[0] + v[1]) * _K0) * _K0 + v[1]) * _K2


def _weak(text: bytes, start: int, a: int, b: int) -> tuple[int, int]:
    w, x, y, z = (_word(text, start + offset) for offset in (0, 8, 16, 24))
    a += w
    return (a + x + y + z) & _MASK, (_rotate(b + a + z, 21) + _rotate(a + x + y, 44) + a) & _MASK


def _long(text: bytes) -> int:
    x, y, z = _word(text, 0), _word(text, -16) ^ _K1, _word(text, -56) ^ _K0
    v, w = _weak(text, -64, len(text), y), _weak(text, -32, len(text) * _K1, _K0)
    z += _fold(v[1]) * _K1
    x, y = _rotate(z + x, 39) * _K1, _rotate(y, 33) * _K1
    for start in range(0, (len(text) - 1) & ~63, 64):
        x = _rotate(x + y + v[0] + _word(text, start + 16), 37) * _K1 ^ w[1]
        y = _rotate(y + v[1] + _word(text, start + 48), 42) * _K1 ^ v[0]
        z = _rotate(z ^ w[0], 33)
        v, w = _weak(text, start, v[1] * _K1, x + w[0]), _weak(text, start + 32, z + w[1], y)
        x, z = z, x
    return _join(_join(v[0], w[0]) + _fold(y) * _K1 + z, _join(v[1], w[1]) + x)
