"""Prints Coefficients.h:

    python fit_coefficients.py | clang-format --assume-filename=Coefficients.h > Coefficients.h

Each fit minimizes the greatest relative error that it causes in the function that uses it, by
least squares that are reweighted until the error is level (Lawson's iteration).
"""

from __future__ import annotations

import dataclasses
import decimal
from collections.abc import Callable
from decimal import Decimal

import mpmath as mp
import numpy as np

DIGITS, POINTS, ROUNDS = 90, 160, 30
TYPES = np.float32, np.float64

HEADER = """\
//===- Coefficients.h - Polynomials and constants, by type ------*- C++ -*-===//
//
// fit_coefficients.py writes this file. The highest power comes first. Each
// fit gives the relative error that it causes in f32 and f64, before rounding.
//
//===----------------------------------------------------------------------===//

#ifndef GRAFT_LIB_CODEGEN_CPU_MATH_COEFFICIENTS_H
#define GRAFT_LIB_CODEGEN_CPU_MATH_COEFFICIENTS_H

#include "Real.h"

namespace graft::elementary {
"""
FOOTER = """\
} // namespace graft::elementary

#endif // GRAFT_LIB_CODEGEN_CPU_MATH_COEFFICIENTS_H"""


@dataclasses.dataclass(frozen=True)
class Fit:
    name: str
    meaning: str
    # Gives the polynomial's variable, its ideal value and the weight of an error, at x.
    sample: Callable[[mp.mpf], tuple[mp.mpf, mp.mpf, mp.mpf]]
    # These have an entry for each type. A degree of None leaves the type out.
    ends: tuple[float, float]
    degrees: tuple[int | None, int]
    is_symmetric: bool = False
    is_rational: bool = False


def series(function, head, power, step=2):
    """Samples P, where function(x) = head(x) + x**power * P(x**step)."""
    return lambda x: (x**step, (function(x) - head(x)) / x**power, abs(x**power / function(x)))


def odd(name, function, end, degrees):
    meaning = f"{name.lower()}(x) = x + x^3 P(x^2)"
    return Fit(name, meaning, series(function, lambda x: x, 3), (end, end), degrees)


def sample_erf(x):
    # Where the weight vanishes, the fit would be free to have a pole.
    return x, -mp.log(mp.erfc(x)) / x - 1, x * mp.erfc(x) / mp.erf(x) + 1e-6


def sample_erfc(x):
    scaled = mp.erfc(x) * mp.exp(x * x)
    return x, (1 / scaled - 1) / x - 1.75, (x + 0.1) * scaled


FITS = [
    Fit(
        "Exp",
        "exp(x) = 1 + x + x^2 P(x)",
        series(mp.expm1, lambda x: x, 2, step=1),
        (0.3467, 0.3467),
        (4, 9),
        is_symmetric=True,
    ),
    odd("Sinh", mp.sinh, 1, (2, 6)),
    Fit(
        "Log",
        "2 atanh(x) = 2 x + x^3 P(x^2)",
        series(lambda x: 2 * mp.atanh(x), lambda x: 2 * x, 3),
        (0.1716, 0.1716),
        (2, 6),
    ),
    Fit(
        "LongLog",
        "2 atanh(x / 2) = x + x^3 / 12 + x^5 P(x^2)",
        series(lambda x: 2 * mp.atanh(x / 2), lambda x: x + x**3 / 12, 5),
        (0.3432, 0.3432),
        (2, 6),
    ),
    # In f32, the rounding of 2 / pi can leave a large argument more than pi / 4.
    Fit("Sin", "sin(x) = x + x^3 P(x^2)", series(mp.sin, lambda x: x, 3), (0.83, 0.786), (2, 5)),
    Fit("Cos", "cos(x) = 1 + x^2 P(x^2)", series(mp.cos, lambda x: 1, 2), (0.83, 0.786), (3, 6)),
    odd("Asin", mp.asin, 0.5, (4, 11)),
    odd("Atan", mp.atan, 1, (7, 19)),
    Fit(
        "Erf", "erfc(x) = exp(-x - x P(x) / Q(x))", sample_erf, (4, 6), (None, 8), is_rational=True
    ),
    Fit(
        "Erfc",
        "erfc(x) = exp(-x^2) / (1 + x (1.75 + P(x) / Q(x)))",
        sample_erfc,
        (10.1, 27.3),
        (4, 9),
        is_rational=True,
    ),
]
# Each is split into so many numbers, which add up to it.
CONSTANTS = {
    "Ln2": (lambda: mp.log(2), 2),
    "Log10Of2": (lambda: mp.log10(2), 2),
    "Twelfth": (lambda: mp.mpf(1) / 12, 2),
    "HalfPi": (lambda: mp.pi / 2, 3),
}


def solve(system):
    """Solves a positive definite system whose last column is the right side."""
    for row in range(len(system)):
        pivot = system[row] / system[row, row]
        system = system - np.outer(system[:, row], pivot)
        system[row] = pivot
    return system[:, -1]


def run(fit, end, degree):
    """Returns the numerator, the denominator and the error."""
    nodes = [mp.cos(mp.pi * (point + 0.5) / POINTS) for point in range(POINTS)]
    samples = [fit.sample(end * (node if fit.is_symmetric else (node + 1) / 2)) for node in nodes]
    x, ideal, weight = np.array([[Decimal(str(each)) for each in row] for row in samples]).T
    powers = np.stack([x**power for power in range(degree, -1, -1)], 1)
    # P - ideal * (Q - 1) = ideal is linear in the coefficients of both.
    divided = powers[:, : degree if fit.is_rational else 0]
    columns = np.column_stack([powers, -ideal[:, None] * divided, ideal])
    emphasis = divisor = np.full(POINTS, Decimal(1))
    for _ in range(ROUNDS):
        weighted = columns[:, :-1].T * (emphasis * (weight / divisor) ** 2)
        above, below = np.split(solve(weighted @ columns), [degree + 1])
        divisor = (divided * below).sum(1) + Decimal(1)
        error = abs((powers @ above / divisor - ideal) * weight)
        emphasis = emphasis * error / error.max()
    return above, [*below, 1], float(error.max())


def split(number, count, dtype):
    parts = []
    for _ in range(count):
        parts.append(float(dtype(number - mp.fsum(parts))))
    return parts


def print_table(name, rows):
    lists = (
        "{" + ", ".join(str(dtype(each)) + "f" * (dtype is np.float32) for each in row) + "}"
        for dtype, row in zip(TYPES, rows, strict=True)
    )
    print(f"inline constexpr Table k{name}{{{', '.join(lists)}}};")


def main():
    mp.mp.dps = decimal.getcontext().prec = DIGITS
    print(HEADER)
    for fit in FITS:
        results = [
            run(fit, end, degree) if degree else ([], [], None)
            for end, degree in zip(fit.ends, fit.degrees, strict=True)
        ]
        above, below, errors = zip(*results, strict=True)
        print(f"/// {fit.meaning}: {', '.join(f'{error:.1e}' for error in errors if error)}")
        print_table(fit.name, above)
        if fit.is_rational:
            print_table(fit.name + "Divisor", below)
        print()
    print("/// Each constant is the sum of its parts.")
    for name, (number, count) in CONSTANTS.items():
        print_table(name, [split(number(), count, dtype) for dtype in TYPES])
    print("\n" + FOOTER)


if __name__ == "__main__":
    main()
