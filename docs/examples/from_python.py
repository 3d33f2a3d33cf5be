"""libfj from Python, through ctypes on numpy arrays. usage: from_python.py [PATH_OF_LIBFJ]"""

import ctypes as c
import sys
from typing import Any

import numpy

try:
    import numba
except ImportError:
    numba = None

TYPE_NAMES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "f2"]
FJ_TYPES = {numpy.dtype(name): fj_type for fj_type, name in enumerate(TYPE_NAMES, start=1)}
FJ_SUM = 1
FJ_SKIP_NAN = 1 << 9


class Array(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("rows", c.c_size_t),
        ("columns", c.c_size_t),
        ("stride", c.c_ssize_t),
        ("pitch", c.c_ssize_t),
        ("type", c.c_int),
        ("read_only", c.c_uint32),
    )


class Bins(c.Structure):
    _fields_ = (
        ("count", c.c_size_t),
        ("low", c.c_double),
        ("high", c.c_double),
        ("edges", c.c_void_p),
        ("kind", c.c_int),
        ("reserved", c.c_uint32),
    )


class Opts(c.Structure):
    """fj_opts. Fields that are not named are zero, which is their default."""

    _fields_ = (
        ("pool", c.c_void_p),
        ("flags", c.c_uint),
        ("max_workers", c.c_uint),
        ("grain", c.c_size_t),
        ("progress", c.CFUNCTYPE(c.c_int, c.c_double, c.c_void_p)),
        ("progress_ctx", c.c_void_p),
        ("cancel", c.c_void_p),
        ("scratch_size", c.c_size_t),
        ("reserved", c.c_uint64),
    )


fj = c.CDLL(sys.argv[1] if len(sys.argv) > 1 else "libfj.so.0")
fj.fj_last_error.restype = c.c_char_p
fj.fj_bins_uniform.argtypes = [c.c_size_t, c.c_double, c.c_double]
fj.fj_bins_uniform.restype = Bins
fj.fj_histogram.argtypes = [Array, Bins, c.c_void_p, c.c_void_p, c.POINTER(Opts)]
fj.fj_reduce.argtypes = [Array, c.c_int, Array, c.POINTER(Opts)]
fj.fj_for_each.argtypes = [c.c_size_t, c.c_size_t, c.c_void_p, c.c_void_p, c.POINTER(Opts)]


def make_view(array: Any) -> Array:
    """Wraps a 1-D or 2-D array or slice with no copy. The array must outlive the view."""
    table = numpy.atleast_2d(array)
    (rows, columns), (pitch, stride) = table.shape, table.strides
    element_type = FJ_TYPES[table.dtype]
    return Array(
        table.ctypes.data, rows, columns, stride, pitch, element_type, not table.flags.writeable
    )


def check_status(status: int) -> None:
    if status != 0:
        raise ValueError(fj.fj_last_error().decode())


def compute_histogram(values: Any, bins: int, low: float, high: float) -> Any:
    counts = numpy.empty(bins, numpy.uint64)
    edges = fj.fj_bins_uniform(bins, low, high)
    check_status(fj.fj_histogram(make_view(values), edges, counts.ctypes.data, None, None))
    return counts


def compute_sum(values: Any, flags: int = 0) -> float:
    result = numpy.empty(1)
    check_status(fj.fj_reduce(make_view(values), FJ_SUM, make_view(result), Opts(flags=flags)))
    return float(result[0])


def square_range(begin: int, end: int, ctx: Any) -> int:
    """An fj_range_fn, for numba to compile."""
    values = numba.carray(ctx, end, numpy.float64)
    for i in range(begin, end):
        values[i] *= values[i]
    return 0


def square_in_place(values: Any) -> None:
    """`values` is a contiguous float64 array. The compiled callback runs without the GIL."""
    body = numba.cfunc("intc(uintp, uintp, voidptr)")(square_range)
    opts = Opts(max_workers=4)
    check_status(fj.fj_for_each(0, values.size, body.address, values.ctypes.data, opts))


def main() -> None:
    table = numpy.random.default_rng(1).random((2000, 1000))
    for values in (table, table[:, 3], table[::-2, 10:500:7]):
        expected = numpy.histogram(values, 100, (0, 1))[0]
        if not numpy.array_equal(compute_histogram(values, 100, 0, 1), expected):
            sys.exit("the counts differ from numpy's")
        if not numpy.isclose(compute_sum(values), values.sum(), rtol=1e-12):
            sys.exit("the sum differs from numpy's")
        print(f"{values.shape}: sum {compute_sum(values):.3f}")
    if compute_sum(numpy.array([1, numpy.nan, 2]), FJ_SKIP_NAN) != 3:
        sys.exit("FJ_SKIP_NAN did not skip the NaN")
    if numba is None:
        print("Not run: the compiled callback, which requires numba")
        return
    squares = table.copy()
    square_in_place(squares)
    if not numpy.array_equal(squares, table * table):
        sys.exit("the squares differ from numpy's")


if __name__ == "__main__":
    main()
