"""Paths of three arcs or lines between two poses of a car that may reverse (after Reeds and Shepp, 1990).

A pose is x, y and the heading from +X. A piece is a length in metres, which is negative in reverse, and a curvature. A
word is one of the patterns of three pieces, such as left, straight, right.
"""

import math

import numpy as np

from ..arrays import Floats
from ..compiled import inner, kernel
from ..repeatable import exp

WORDS = 12  # three patterns that begin to the left, each with two solutions, and their mirror images
ARC_STEP = 0.04  # radians between the points that stand for an arc; tuned
MOST_POINTS = 3 * math.ceil(math.pi / ARC_STEP) + 4  # that `trace` needs for three half circles
REVERSE_COST = 1.7  # metres forward that cost as much as a metre in reverse; tuned
CUSP_COST = 1.0  # turning radii that a change between forward and reverse costs; tuned
TAU = 2 * math.pi


@inner
def _wrapped(angle: float) -> float:
    """Return the same angle within half a turn of zero."""
    return angle - TAU * np.rint(angle / TAU)


@inner
def _word(number: int, x: float, y: float, heading: float) -> tuple[float, float, float, float, float]:
    """Return the three lengths and the last two curvatures of a word that begins to the left, at radius 1.

    The word leads from the origin to a pose. If it cannot, its middle length is NaN.
    """
    kind = number // 2
    sign = 1.0 - 2.0 * (number % 2)
    last = -1.0 if kind == 1 else 1.0
    # The offset between the centres of the first and the last circle.
    dx, dy = x - last * math.sin(heading), y + last * math.cos(heading) - 1.0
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
def join(start: Floats, end: Floats, radius: float, time_sign: float, words: Floats, costs: Floats) -> None:
    """Write every word from one pose to another into the (WORDS, 3, 2) `words`, and its cost into `costs`.

    A cost is in metres, and is infinite if the word cannot join the poses. `time_sign` is -1 in a tree that grows
    backward from the goal, and otherwise 1.
    """
    cosine, sine = math.cos(start[2]), math.sin(start[2])
    dx, dy = end[0] - start[0], end[1] - start[1]
    x, y = (cosine * dx + sine * dy) / radius, (cosine * dy - sine * dx) / radius
    for number in range(WORDS):
        side = 1.0 - 2.0 * (number // 6)
        a, b, c, middle, last = _word(number % 6, x, side * y, side * (end[2] - start[2]))
        lengths = (a, b, c)
        turns = (1.0, middle, last)
        cost, before = 0.0, 0.0
        for k in range(3):
            words[number, k, 0] = radius * lengths[k]
            words[number, k, 1] = side * turns[k] / radius
            if abs(lengths[k]) > 1e-9:
                is_cusp = before * lengths[k] < 0
                cost += abs(lengths[k]) * (REVERSE_COST if time_sign * lengths[k] < 0 else 1.0) + CUSP_COST * is_cusp
                before = lengths[k]
        # `b == b` is false only for NaN.
        costs[number] = radius * cost if b == b else math.inf


@kernel
def trace(start: Floats, pieces: Floats, height: float, most: float, line: Floats, travelled: Floats) -> int:
    """Write poses along the first `most` metres of some pieces into `line`, and return how many there are.

    The poses have six numbers, as in `sweep`. `travelled` gets the metres from the start to each.
    """
    x, y = start[0], start[1]
    heading = start[2]
    count, total = 0, 0.0
    for k in range(-1, len(pieces)):
        distance, curvature = (pieces[k, 0], pieces[k, 1]) if k >= 0 else (0.0, 0.0)
        distance = math.copysign(min(abs(distance), most - total), distance)
        parts = 1 + int(abs(distance * curvature) / ARC_STEP)
        half = 0.5 * distance * curvature / parts
        chord = distance / parts * (math.sin(half) / half if abs(half) > 1e-9 else 1.0)
        for _ in range(min(parts, len(line) - count) if k < 0 or abs(distance) > 1e-12 else 0):
            x, y = x + chord * math.cos(heading + half), y + chord * math.sin(heading + half)
            heading = heading + 2.0 * half
            total = total + abs(distance) / parts
            line[count, 0], line[count, 1], line[count, 2], line[count, 5] = x, y, height, heading
            travelled[count] = total
            count += 1
    return count


@kernel
def drive(state: Floats, pieces: Floats, most: float, limits: Floats, controls: Floats, end: Floats) -> None:
    """Write the controls that drive the first `most` metres of three pieces, and the state in which they end.

    Each piece has four rows of `controls`: the car turns its wheels while it stands, speeds up, cruises, and brakes to
    a stop. `limits` are the speed, the acceleration and the rate of change of the curvature.
    """
    x, y = state[0], state[1]
    heading, curvature = state[2], state[4]
    for k in range(3):
        distance = math.copysign(min(abs(pieces[k, 0]), most), pieces[k, 0])
        change = pieces[k, 1] - curvature if abs(distance) > 1e-12 else 0.0
        curvature = curvature + change
        most = most - abs(distance)
        acceleration = math.sqrt(0.5) * limits[1]
        speed = min(
            limits[0], math.sqrt(acceleration * abs(distance)), math.sqrt(acceleration / (abs(curvature) + 1e-12))
        )
        times = (
            abs(change) / limits[2],
            speed / acceleration,
            max(abs(distance) / (speed + 1e-300) - speed / acceleration, 0.0),
            speed / acceleration,
        )
        accelerations = 0.0, math.copysign(acceleration, distance), 0.0, -math.copysign(acceleration, distance)
        for i in range(4):
            controls[4 * k + i, 0], controls[4 * k + i, 1] = times[i], accelerations[i]
            controls[4 * k + i, 2] = math.copysign(limits[2], change) if i == 0 else 0.0
        half = 0.5 * distance * curvature
        chord = distance * (math.sin(half) / half if abs(half) > 1e-9 else 1.0)
        x, y = x + chord * math.cos(heading + half), y + chord * math.sin(heading + half)
        heading = heading + 2.0 * half
    end[0], end[1], end[2] = x, y, heading
    end[3] = 0.0
    end[4] = curvature


def poses_along(start: Floats, pieces: Floats) -> Floats:
    """Return the (pieces + 1, 3) poses at the start and at the end of each piece."""
    turns = pieces[:, 0] * pieces[:, 1]
    headings = start[2] + np.append(0, turns.cumsum())
    moves = pieces[:, 0] * np.sinc(turns / TAU) * exp(1j * (headings[:-1] + turns / 2))
    places = start[0] + 1j * start[1] + np.append(0, moves.cumsum())
    return np.column_stack([places.real, places.imag, headings])


def split(pieces: Floats, longest: float | Floats) -> Floats:
    """Return the same path in pieces of at most `longest` metres."""
    parts = np.ceil(np.abs(pieces[:, 0]) / longest - 1e-9).astype(np.int64).clip(0)
    rows = np.repeat(pieces, parts, axis=0)
    rows[:, 0] /= np.repeat(parts, parts)
    return rows
