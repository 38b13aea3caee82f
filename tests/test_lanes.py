"""Each vector instruction gives what its numpy definition gives."""

import numba
import numpy as np
import pytest

from skrf_ts import _lanes as v
from skrf_ts import _scalars as s


def arithmetic(a, b, out):
    x, y = v.load(a), v.load(b)
    v.store(out, v.pick((x > y) & (x <= 20), x * y - 3, v.filled(a[0]) + y))
    return v.highest(x), v.bits(x == a[3])


def whole_numbers(a, mask, out):
    x = v.pick(v.flags(mask), v.load(a), -7)
    v.store(out, v.convert(v.convert((x >> 1) & 14, np.float32) / 3, np.int32))
    return v.total(x), s.lowest_bit(mask), s.bit_count(mask), s.bit_length(mask)


def widening(a, out):
    x = v.load(a)
    v.store(out, v.convert(v.pick(x < 50, x + x, 1), np.int16) * 100)


def packing(a, words):
    x = v.load(a)
    v.store_bits(words, 1, ((x > 0) | (x < -1)) ^ True)


def test_booleans_are_packed_into_one_word():
    compiled = numba.njit(packing)
    for a in np.random.default_rng(0).normal(size=(20, v.LANES)):
        found, expected = np.zeros((2, 3), np.int32)
        compiled(a, found)
        packing(a, expected)
        np.testing.assert_array_equal(found, expected)


def test_bytes_wrap_and_keep_their_sign_when_widened():
    a = np.random.default_rng(0).integers(-128, 128, v.LANES, np.int8)
    found, expected = np.empty((2, v.LANES), np.int16)
    numba.njit(widening)(a, found)
    widening(a, expected)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
def test_arithmetic(dtype):
    compiled = numba.njit(arithmetic)
    for a, b in np.random.default_rng(0).integers(-30, 30, (20, 2, v.LANES)).astype(dtype):
        found, expected = np.empty((2, v.LANES), dtype)
        assert compiled(a, b, found) == arithmetic(a, b, expected)
        np.testing.assert_array_equal(found, expected)


def test_whole_numbers():
    compiled, rng = numba.njit(whole_numbers), np.random.default_rng(0)
    for mask in [1, 2**31, 2**32 - 1, *rng.integers(1, 2**32, 20).tolist()]:
        a, found, expected = rng.integers(-99, 99, (3, v.LANES), np.int32)
        assert compiled(a, mask, found) == whole_numbers(a, mask, expected)
        np.testing.assert_array_equal(found, expected)
