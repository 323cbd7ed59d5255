"""Derives the maths library's polynomials: `python3 coefficients.py > coefficients.h`. Needs mpmath.

Each is a weighted least-squares fit at Chebyshev nodes, which comes close to the minimax one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp  # type: ignore[import, unused-ignore]

Function = Callable[[Any], Any]


@dataclass
class Fit:
    name: str
    formula: str
    function: Function
    weight: Function  # What an error in the polynomial does to the result.
    low: float
    high: float
    terms: tuple[int, int]  # In f32 and in f64.


def odd_tail(function: Function) -> Function:
    return lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


def identity(z: Any) -> Any:
    return z


FITS = [
    Fit("exp", "e^r = 1 + r + r^2 P(r)", lambda r: (mp.expm1(r) - r) / r**2, abs, -0.347, 0.347, (5, 10)),
    Fit("atanh", "atanh(s) = s + s z P(z), z = s^2", odd_tail(mp.atanh), identity, 0, 0.0295, (3, 7)),
    Fit("sin", "sin(r) = r + r z P(z), z = r^2", odd_tail(mp.sin), identity, 0, 0.81, (3, 7)),
    Fit("cos", "cos(r) = 1 + z P(z), z = r^2", lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, identity, 0, 0.81, (4, 7)),
    Fit("asin", "asin(s) = s + s z P(z), z = s^2", odd_tail(mp.asin), identity, 0, 0.25, (5, 12)),
    Fit("atan", "atan(t) = t + t z P(z), z = t^2", odd_tail(mp.atan), identity, 0, 1, (8, 19)),
    Fit("erf", "erf(a) = 1 - 2^(a P(a))", lambda a: mp.log(mp.erfc(a), 2) / a, mp.erfc, 0, 4, (8, 0)),
    Fit("erf", "", lambda a: mp.log(mp.erfc(a), 2) / a, mp.erfc, 0, 6, (0, 22)),
]


def solve(fit: Fit, terms: int) -> tuple[list[float], float]:
    """The coefficients, lowest power first, and the largest weighted error."""
    count = 8 * terms
    middle, radius = (fit.high + fit.low) / 2, (fit.high - fit.low) / 2
    nodes = [middle + radius * mp.cos(mp.pi * (place + 0.5) / count) for place in range(count)]
    powers = mp.matrix([[fit.weight(x) * x**power for power in range(terms)] for x in nodes])
    values = mp.matrix([fit.weight(x) * fit.function(x) for x in nodes])
    solution = mp.lu_solve(powers.T * powers, powers.T * values)
    return [float(term) for term in solution], float(mp.norm(powers * solution - values, mp.inf))


def main() -> None:
    mp.mp.dps = 100
    print("#pragma once\n\n// Written by coefficients.py. The lowest power comes first.\n")
    print("namespace lanecast::ir::maths {\n// clang-format off")
    for fit in FITS:
        if fit.formula:
            print(f"\n// {fit.formula}")
        for terms, name, digits in zip(fit.terms, ("f32", "f64"), (9, 17), strict=True):
            if terms == 0:
                continue
            solution, error = solve(fit, terms)
            remark = f"Within {error:.0e} on [{fit.low}, {fit.high}]."
            print(f"inline constexpr double {fit.name}_{name}[] = {{  // {remark}")
            for start in range(0, terms, 4):
                print("   ", *(f"{term:.{digits}g}," for term in solution[start : start + 4]))
            print("};")
    print("\n// clang-format on\n}  // namespace lanecast::ir::maths")


if __name__ == "__main__":
    main()
