"""Separation, alignment and cohesion (Reynolds, 1987): for a flock in the air, and for people who walk together."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from ..body.dynamics import GRAVITY
from ..errors import PlanError
from ..geometry import queries, rotations
from ..geometry.rotations import Z, length, unit
from ..geometry.tree import TriangleTree
from ..geometry.world import World
from ..progress import Progress
from ..repeatable import tan
from .faults import CrowdFault

MATES = 7  # that a starling heeds (Ballerini and others, 2008)
# In radii of a member.
PERSONAL, SPREAD = 5.0, 3.2  # within which mates repel, and between two at the start
AGILITY, LONGEST_STEP = 3.0, 1 / 30  # the most that it changes its velocity in a second, in speeds; seconds
FORESIGHT, EASING = 0.9, 0.12  # seconds of flight within which it turns from an obstacle, and in which forces change
FASTEST, MOST_BANK = 1.5, 0.9  # in speeds, and radians
PATIENCE = 2.0  # seconds at the end for which one that is stuck has not seen the leader
STRAGGLING = 1.0  # seconds of flight by which it is also behind the flock


@dataclass(frozen=True)
class FlockWeights:
    separation: float = 1.0
    alignment: float = 1.0
    cohesion: float = 1.0
    following: float = 1.0


def urges(places: Floats, velocities: Floats, companions: Ints, personal: float) -> tuple[Floats, Floats, Floats]:
    """Away from near mates, in shares of a full push; to their mean velocity; and to their middle.

    `mates` is (n, any), with -1 for none.
    """
    counted = (companions >= 0)[..., None]
    offsets, count = (places[companions] - places[:, None]) * counted, counted.sum(axis=1).clip(min=1)
    spans = length(offsets)[..., None].clip(min=1e-9)
    away = -(offsets / spans * (1 - spans / personal).clip(min=0) ** 2).sum(axis=1)
    return (
        away,
        ((velocities[companions] - velocities[:, None]) * counted).sum(axis=1) / count,
        offsets.sum(axis=1) / count,
    )


def fly(
    world: World,
    lead: Floats,
    count: int,
    radius: float,
    speed: float,
    weights: FlockWeights,
    seed: int,
    progress: Progress,
) -> Floats:
    """(keys, count, 3, 4) frames of balls that follow (keys, 3) points. Each looks along its -Y, and banks.

    They gather round the first point. None touches the still scenery or another, on or between the keys.
    """
    rng, parts = np.random.default_rng(seed), int(np.ceil(world.interval / LONGEST_STEP - 1e-6))
    step, speed_factors = world.interval / parts, speed * rng.uniform(0.9, 1.1, (count, 1))
    next_nodes = np.gradient(lead, world.interval, axis=0)
    places = _gathered(world.at(0).tree, lead[0], count, radius, rng)
    velocities = speed_factors * unit(next_nodes[0] + 0.3 * speed * rng.normal(size=(count, 3)) * (1, 1, 0.3))
    forces, leaning, frames = np.zeros((count, 3)), np.zeros((count, 3)), np.empty((len(lead), count, 3, 4))
    ahead, gear_radius = unit(velocities), SPREAD * radius * count ** (1 / 3) + 0.3 * speed
    for key in range(len(lead)):
        progress.enter("Flocking", 0.2 + 0.6 * key / len(lead))
        ahead = unit(ahead + 0.5 * velocities / speed)
        sideways = rotations.reject(leaning * (1, 1, 0), ahead) / GRAVITY
        up = Z + sideways * np.minimum(tan(MOST_BANK) / (length(sideways)[:, None] + 1e-9), 1)
        left = unit(rotations.cross(up, ahead))
        frames[key] = np.stack([left, -ahead, rotations.cross(ahead, left), places], axis=-1)
        trees = [world.static.tree, *([world.moving_at((key + 1) * world.interval).tree] if world.movers else [])]
        before = places
        for _ in range(parts):
            found = cKDTree(places).query(places, MATES + 1)[1][:, 1:]
            away, alike, inward = urges(places, velocities, np.where(found < count, found, -1), PERSONAL * radius)
            to_lead = lead[key] - places
            wanted = (
                next_nodes[key] + speed * unit(to_lead) * (length(to_lead)[:, None] / gear_radius).clip(max=1.5) ** 2
            )
            pull = 9 * weights.separation * speed * away + 1.5 * weights.alignment * alike
            pull += 0.25 * weights.cohesion * speed * inward / (PERSONAL * radius)
            pull += weights.following * (wanted - velocities) + 1.5 * (speed_factors * unit(velocities) - velocities)
            pull = _capped(pull, AGILITY * speed)
            for tree in trees:
                pull += 2.5 * AGILITY * speed * _shying(tree, places, velocities, radius, FORESIGHT * speed)
            forces += (pull - forces) * min(step / EASING, 1)
            velocities = _capped(velocities + step * forces, FASTEST * speed)
            places, leaning = places + step * velocities, leaning + (forces - leaning) * min(step / 0.3, 1)
        cleared = _kept_clear(trees, before, places, radius)
        velocities = velocities + (cleared - places) / world.interval
        places = cleared
    return frames


def troubles_of(
    world: World, places: Floats, lead: Floats, radius: float, speed: float, progress: Progress
) -> list[CrowdFault]:
    """List where movers hit (keys, count, 3) balls, and the balls that end up far from the leader and out of its sight.

    A trouble's other is the index of a mover.
    """
    found, numbers = [], {mover.name: number for number, mover in enumerate(world.movers)}
    for key, row in enumerate(places if world.movers else ()):
        progress.tick()
        moving = world.moving_at(time := key * world.interval)
        near = queries.nearest(moving.tree, row, radius)
        for member in np.flatnonzero(near.found).tolist():
            other, depth = numbers[moving.name_of(near.triangle[member])], float(radius - near.distance[member])
            found.append(CrowdFault(member, other, time, time, time, depth, near.point[member]))
    tail, end = slice(-max(round(PATIENCE / world.interval), 1), None), (len(places) - 1) * world.interval
    is_hidden = queries.first_crossing(world.static.tree, places[tail], lead[tail, None]).found
    is_lost = is_hidden.reshape(-1, places.shape[1]).all(axis=0)
    is_lost &= length(places[-1] - lead[-1]) > SPREAD * radius * places.shape[1] ** (1 / 3) + STRAGGLING * speed
    since = max(end - PATIENCE, 0)
    return found + [CrowdFault(i, None, since, end, end, 0.0, places[-1, i]) for i in np.flatnonzero(is_lost).tolist()]


def _capped(vectors: Floats, most: float) -> Floats:
    return vectors * np.minimum(most / (length(vectors)[:, None] + 1e-12), 1)


def _shying(tree: TriangleTree, places: Floats, velocities: Floats, radius: float, sight: float) -> Floats:
    """Off what is beside it, and along what is ahead of it."""
    near, direction = queries.nearest(tree, places, 4 * radius), unit(velocities)
    push = unit(places - near.point) * (near.found * (4 - near.distance / radius) ** 2 / 9)[:, None]
    hits = queries.first_crossing(tree, places, places + (sight + radius) * direction)
    if hits.found.any():
        normals, own = queries.normals(tree.triangles[hits.triangle[hits.found]]), direction[hits.found]
        normals *= -np.sign((normals * own).sum(axis=1, keepdims=True))
        along = unit(rotations.reject(own + 0.05 * rotations.cross(own, Z) + 0.02 * Z, normals))
        push[hits.found] += (1 - hits.distance[hits.found, None] / (sight + radius)) * (0.5 * normals + along)
    return push


def _kept_clear(trees: list[TriangleTree], before: Floats, places: Floats, radius: float) -> Floats:
    """Push apart what the urges have not kept apart. One that is still not clear stays where it was."""
    places = places.copy()
    for _ in range(4):
        a, b = cKDTree(places).query_pairs(2.1 * radius, output_type="ndarray").T
        shifts = unit(places[a] - places[b]) * (1.06 * radius - length(places[a] - places[b])[:, None] / 2)
        np.add.at(places, a, shifts)
        np.add.at(places, b, -shifts)
        for tree in trees:
            near = queries.nearest(tree, places, 1.1 * radius)
            places += unit(places - near.point) * (near.found * (1.1 * radius - near.distance))[:, None]
    stays = _is_blocked(trees[0], before, places, radius)
    while True:
        places[stays] = before[stays]
        pairs = cKDTree(places).query_pairs(2 * radius, output_type="ndarray").ravel()
        if stays[pairs].all():
            return places
        stays[pairs] = True


def _is_blocked(tree: TriangleTree, starts: Floats, ends: Floats, radius: float) -> Bools:
    count = 2 + int(length(ends - starts).max() / (0.6 * radius))
    samples = starts[:, None] + np.linspace(0, 1, count)[1:, None] * (ends - starts)[:, None]
    return np.asarray(queries.nearest(tree, samples, radius).found.reshape(len(starts), -1).any(axis=1))


def _gathered(tree: TriangleTree, middle: Floats, count: int, radius: float, rng: np.random.Generator) -> Floats:
    """The free places that are nearest to a point, and in sight of it."""
    half = int(np.ceil((6 * count) ** (1 / 3))) + 1
    cells = np.indices((2 * half + 1,) * 3).reshape(3, -1).T - half
    places = middle + radius * (SPREAD * cells + rng.uniform(-0.5, 0.5, cells.shape))
    places = places[np.argsort(length((places - middle) * (1, 1, 1.5)), kind="stable")]
    eye = middle + 0.01 * radius * Z
    places = places[
        ~queries.nearest(tree, places, 1.5 * radius).found & ~queries.first_crossing(tree, eye, places).found
    ]
    if len(places) < count:
        text = f"There is room for {len(places):,} of the {count:,} where the flock starts. Start it in the open."
        raise PlanError("start_blocked", text, middle)
    return places[:count]
