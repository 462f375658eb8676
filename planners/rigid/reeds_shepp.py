"""Ways of three arcs or lines between two poses of a car that may reverse (after Reeds and Shepp, 1990).

A pose is x, y and the heading from +X. A piece is a length, which is negative in reverse, and a curvature.
"""

import math

import numpy as np

from ..arrays import Floats
from ..compiled import inner, kernel
from ..repeatable import exp

WORDS = 12
CHORD = 0.04  # radians between the points that stand for an arc
MOST_POINTS = 3 * math.ceil(math.pi / CHORD) + 4
REVERSING, CUSP = 1.7, 1.0  # what a metre backward costs, and a change of direction in turning radii
TAU = 2 * math.pi


@inner
def _wrapped(angle: float) -> float:
    return angle - TAU * np.rint(angle / TAU)


@inner
def _word(number: int, x: float, y: float, heading: float) -> tuple[float, float, float, float, float]:
    """At radius 1, beginning to the left: three lengths and the last two curvatures. A length may be not a number."""
    kind, sign = number // 2, 1.0 - 2.0 * (number % 2)
    last = -1.0 if kind == 1 else 1.0
    dx, dy = x - last * math.sin(heading), y + last * math.cos(heading) - 1.0  # between the circles at the ends
    apart, bearing = math.hypot(dx, dy), math.atan2(dy, dx)
    if kind == 0:
        first = bearing + 0.5 * math.pi * (1.0 - sign)
        return _wrapped(first), sign * apart, _wrapped(heading - first), 0.0, last
    if kind == 1:
        straight = sign * math.sqrt(apart * apart - 4.0) if apart >= 2.0 else math.nan
        first = bearing + math.atan2(2.0, straight)
        return _wrapped(first), straight, _wrapped(first - heading), 0.0, last
    if apart > 4.0:
        return 0.0, math.nan, 0.0, 0.0, last
    aside = sign * math.acos(apart / 4.0) + 0.5 * math.pi
    return _wrapped(bearing + aside), _wrapped(2.0 * aside), _wrapped(heading - bearing + aside), -1.0, last


@kernel
def join(start: Floats, end: Floats, radius: float, sense: float, words: Floats, costs: Floats) -> None:
    """Fill in (WORDS, 3, 2) pieces and their costs, which may be infinite. `sense` is -1 if time runs backward."""
    cosine, sine, dx, dy = math.cos(start[2]), math.sin(start[2]), end[0] - start[0], end[1] - start[1]
    x, y = (cosine * dx + sine * dy) / radius, (cosine * dy - sine * dx) / radius
    for number in range(WORDS):
        side = 1.0 - 2.0 * (number // 6)
        a, b, c, middle, last = _word(number % 6, x, side * y, side * (end[2] - start[2]))
        lengths, turns, cost, before = (a, b, c), (1.0, middle, last), 0.0, 0.0
        for k in range(3):
            words[number, k, 0], words[number, k, 1] = radius * lengths[k], side * turns[k] / radius
            if abs(lengths[k]) > 1e-9:
                cost += abs(lengths[k]) * (REVERSING if sense * lengths[k] < 0 else 1.0) + CUSP * (
                    before * lengths[k] < 0
                )
                before = lengths[k]
        costs[number] = radius * cost if b == b else math.inf


@kernel
def trace(start: Floats, pieces: Floats, height: float, most: float, line: Floats, travelled: Floats) -> int:
    """Fill in poses as `sweep` has them, and the metres to each, for at most some metres. Gives their number."""
    x, y, heading, count, total = start[0], start[1], start[2], 0, 0.0
    for k in range(-1, len(pieces)):
        way, curvature = (pieces[k, 0], pieces[k, 1]) if k >= 0 else (0.0, 0.0)
        way = math.copysign(min(abs(way), most - total), way)
        parts = 1 + int(abs(way * curvature) / CHORD)
        half = 0.5 * way * curvature / parts
        chord = way / parts * (math.sin(half) / half if abs(half) > 1e-9 else 1.0)
        for _ in range(min(parts, len(line) - count) if k < 0 or abs(way) > 1e-12 else 0):
            x, y = x + chord * math.cos(heading + half), y + chord * math.sin(heading + half)
            heading, total = heading + 2.0 * half, total + abs(way) / parts
            line[count, 0], line[count, 1], line[count, 2], line[count, 5] = x, y, height, heading
            travelled[count] = total
            count += 1
    return count


@kernel
def drive(state: Floats, pieces: Floats, most: float, limits: Floats, controls: Floats, end: Floats) -> None:
    """Fill in the twelve rows that drive some metres of three pieces from rest to rest, and the state that they end in.

    Before each piece it stands and turns the wheel. `limits` are the speed, the acceleration and the steering's rate.
    """
    x, y, heading, curvature = state[0], state[1], state[2], state[4]
    for k in range(3):
        way = math.copysign(min(abs(pieces[k, 0]), most), pieces[k, 0])
        change = pieces[k, 1] - curvature if abs(way) > 1e-12 else 0.0
        curvature, most = curvature + change, most - abs(way)
        push = math.sqrt(0.5) * limits[1]
        speed = min(limits[0], math.sqrt(push * abs(way)), math.sqrt(push / (abs(curvature) + 1e-12)))
        times = (
            abs(change) / limits[2],
            speed / push,
            max(abs(way) / (speed + 1e-300) - speed / push, 0.0),
            speed / push,
        )
        pushes = 0.0, math.copysign(push, way), 0.0, -math.copysign(push, way)
        for i in range(4):
            controls[4 * k + i, 0], controls[4 * k + i, 1] = times[i], pushes[i]
            controls[4 * k + i, 2] = math.copysign(limits[2], change) if i == 0 else 0.0
        half = 0.5 * way * curvature
        chord = way * (math.sin(half) / half if abs(half) > 1e-9 else 1.0)
        x, y, heading = x + chord * math.cos(heading + half), y + chord * math.sin(heading + half), heading + 2.0 * half
    end[0], end[1], end[2], end[3], end[4] = x, y, heading, 0.0, curvature


def poses_along(start: Floats, pieces: Floats) -> Floats:
    """(pieces + 1, 3) at their ends."""
    turns = pieces[:, 0] * pieces[:, 1]
    headings = start[2] + np.append(0, turns.cumsum())
    moves = pieces[:, 0] * np.sinc(turns / TAU) * exp(1j * (headings[:-1] + turns / 2))
    places = start[0] + 1j * start[1] + np.append(0, moves.cumsum())
    return np.column_stack([places.real, places.imag, headings])


def split(pieces: Floats, longest: float | Floats) -> Floats:
    """The same way, in pieces of at most some metres."""
    parts = np.ceil(np.abs(pieces[:, 0]) / longest - 1e-9).astype(np.int64).clip(0)
    rows = np.repeat(pieces, parts, axis=0)
    rows[:, 0] /= np.repeat(parts, parts)
    return rows
