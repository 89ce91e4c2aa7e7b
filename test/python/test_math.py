"""The CPU's math functions are right to a few units in the last place, over their whole range."""

import functools
import itertools
import math
import platform

import mpmath
import numpy as np
import pytest
import torch
import torch.nn.functional as F

import graft

# No vector width divides this, so that the last vector is masked.
COUNT = 20_001
ARCHES = ["native"]
if platform.machine() == "x86_64" and torch.backends.cpu.get_cpu_capability() != "DEFAULT":
    # The second has no fused multiply-add, so it calls libm.
    ARCHES += ["x86-64-v3", "x86-64-v2"]

pytestmark = [
    pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="needs a longer reference"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]
each_type = pytest.mark.parametrize("dtype", ["float32", "float64"])
each_arch = pytest.mark.parametrize("arch", ARCHES)


def from_mpmath(name):
    """NumPy lacks the error functions. Beyond 30 they round to their limits."""

    def compute(x):
        if not 0 < abs(x) < 30:
            return np.longdouble(getattr(math, name)(x))
        with mpmath.workprec(70):
            return np.longdouble(str(getattr(mpmath, name)(float(x))))

    return np.vectorize(compute, [np.longdouble])


# The error that each may have on these samples, in units in the last place.
BOUNDS = {
    "acos": 1.5,
    "acosh": 3,
    "asin": 3,
    "asinh": 2.5,
    "atan": 2.5,
    "atan2": 3,
    "atanh": 2.5,
    "cos": 2.5,
    "cosh": 2,
    "erf": 5,
    "erfc": 4,
    "exp": 1,
    "exp2": 1,
    "expm1": 2.5,
    "fmod": 0,
    "log": 1.5,
    "log10": 2.5,
    "log1p": 2,
    "log2": 2,
    "pow": 1.5,
    "sigmoid": 3,
    "sin": 2.5,
    "sinh": 2,
    "tan": 4,
    "tanh": 5.5,
}
REFERENCES = {
    "acos": np.arccos,
    "acosh": np.arccosh,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "atanh": np.arctanh,
    "erf": from_mpmath("erf"),
    "erfc": from_mpmath("erfc"),
    "pow": np.power,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}
BINARY = "atan2", "fmod", "pow"


def get_edges(dtype):
    """Returns the numbers at which a function has a special case or changes its formula."""
    info = np.finfo(dtype)
    ends = [info.smallest_subnormal, info.tiny, info.max]
    centres = np.array([*ends, 0.5, 1, 2, 3, 2**20, 2**40, 2**60, 1 / info.eps], dtype)
    above = np.concatenate([centres, np.nextafter(centres, 0), np.nextafter(centres, np.inf), [0]])
    return np.concatenate([above, -above, [np.nan]]).astype(dtype)


def draw(generator, dtype, count):
    """Returns numbers of every size, and more of the sizes at which functions are hard."""
    info = np.finfo(dtype)
    each = count // 8 + 1
    limits = np.log(np.array([info.max, info.tiny, info.smallest_subnormal]))
    sizes = [
        np.frombuffer(generator.bytes(each * info.bits // 8), dtype),
        2 ** generator.uniform(-30, 45, each),
        1 + generator.normal(size=each) * 2 ** generator.uniform(-info.nmant, 0, each),
        np.round(2 ** generator.uniform(0, 42, each)) * (np.pi / 2),
        generator.choice(limits, each) * generator.uniform(0.98, 1.5, each),
        *(generator.uniform(0, end, each) for end in (1, 4, 30)),
    ]
    mixed = generator.permutation(np.concatenate(sizes).astype(dtype))[:count]
    return np.copysign(mixed, generator.normal(size=count).astype(dtype))


@functools.cache
def get_operands(name, dtype):
    generator = np.random.default_rng(0)
    edges = get_edges(dtype)
    # mpmath is slow.
    x = draw(generator, dtype, COUNT // 10 + 1 if name.startswith("erf") else COUNT)
    if name == "sigmoid":
        # Below this, exp overflows and the result is zero, as in PyTorch.
        x = np.concatenate([edges, x])
        return (x[~(x < -np.log(np.finfo(dtype).max) + 1e-3) | (x < -1e4)],)
    if name not in BINARY:
        return (np.concatenate([edges, x]),)
    y = draw(generator, dtype, COUNT)
    if name == "pow":
        # Half of the results are spread over all exponents, and some bases stay negative.
        reach = np.log(np.finfo(dtype).max) * generator.uniform(-1.2, 1.05, len(x[::2]))
        y[::2] = reach / np.log(abs(x[::2]))
        y[::4] = np.round(y[::4])
        x[2::4] = abs(x[2::4])
    pairs = np.array(list(itertools.product(edges, edges))).T
    return tuple(np.concatenate([pairs, [x, y]], 1))


@functools.cache
def get_exact(name, dtype):
    reference = REFERENCES.get(name) or getattr(np, name)
    return reference(*(x.astype(np.longdouble) for x in get_operands(name, dtype)))


@functools.cache
def compute_all(dtype, arch):
    def apply_each(operands):
        return {name: getattr(torch, name)(*each) for name, each in operands.items()}

    operands = {name: [torch.tensor(x) for x in get_operands(name, dtype)] for name in BOUNDS}
    return graft.compile(apply_each, (operands,), arch=arch, fallback=False)(operands)


def measure_errors(actual, exact):
    """In units in the last place. NaN, infinity and the sign of a zero must be exactly right."""
    rounded = exact.astype(actual.dtype)
    below_max = np.nextafter(np.finfo(actual.dtype).max, 0)
    errors = abs(actual - exact) / np.spacing(np.minimum(abs(rounded), below_max))
    errors[~np.isfinite(errors) | (np.signbit(actual) != np.signbit(exact))] = np.inf
    errors[(exact == 0) & (actual != 0)] = np.inf
    errors[np.isinf(rounded) & (actual == rounded) | np.isnan(actual) & np.isnan(exact)] = 0
    return errors


@each_arch
@each_type
@pytest.mark.parametrize("name", BOUNDS)
def test_error(name, dtype, arch):
    actual, exact = compute_all(dtype, arch)[name].numpy(), get_exact(name, dtype)
    errors = measure_errors(actual, exact)
    worst = errors.argmax()
    operands = [x[worst] for x in get_operands(name, dtype)]
    assert errors[worst] <= BOUNDS[name], f"{operands} give {actual[worst]}, not {exact[worst]}"


@each_arch
@each_type
def test_results_stay_in_their_range(dtype, arch):
    results = compute_all(dtype, arch)
    for name in "sin", "cos", "tanh", "erf", "sigmoid":
        assert not (results[name].abs() > 1).any(), name
    assert not (results["cosh"] < 1).any()
    for name in "tanh", "erf":
        is_far = abs(get_operands(name, dtype)[0]) > 20
        assert (results[name][is_far].abs() == 1).all(), name


@each_type
def test_whole_results_are_exact(dtype):
    """Programs round these down, or convert them to integers."""

    def compute(bases, exponents, tens, twos):
        zero = exponents * 0
        ones = zero.exp(), zero.cos(), zero.cosh(), zero.erfc(), zero.sigmoid() * 2
        return bases**exponents, tens.log10(), twos.exp2(), twos.exp2().log2(), torch.stack(ones)

    info = np.finfo(dtype)
    pairs = itertools.product(range(-300, 300), range(info.nmant))
    bases, exponents = zip(*((x, n) for x, n in pairs if abs(x**n) < 2**info.nmant), strict=True)
    digits = range(11 if dtype == "float32" else 23)
    twos = range(info.minexp - info.nmant, info.maxexp)
    tensor = functools.partial(torch.tensor, dtype=getattr(torch, dtype))
    inputs = tuple(map(tensor, (bases, exponents, [10.0**n for n in digits], twos)))
    *results, ones = graft.compile(compute, inputs, fallback=False)(*inputs)
    powers = [x**n for x, n in zip(bases, exponents, strict=True)]
    expected = powers, digits, [2.0**n for n in twos], twos
    torch.testing.assert_close(results, list(map(tensor, expected)), rtol=0, atol=0)
    assert (ones == 1).all()


def test_a_lane_does_not_depend_on_its_neighbours():
    x = torch.randn(1000) * 10
    program = graft.compile(torch.sin, (x,), fallback=False)
    beside_huge = program(x.index_fill(0, torch.arange(0, 1000, 2), 1e30))
    assert torch.equal(beside_huge[1::2], program(x)[1::2])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_libm_in_an_epilogue_a_reduction_and_a_scalar(dtype):
    def compute(x, weight):
        # The products are exact, so that their sines can be compared.
        product = F.linear(x, weight) * 2**36
        return product.sin(), product.cos().amax(1), product[0, 0].tan()

    inputs = tuple(torch.randint(-9, 9, (rows, 8)).to(dtype) for rows in (13, 150))
    program = graft.compile(compute, inputs, fallback=False)
    torch.testing.assert_close(program(*inputs), compute(*inputs))
