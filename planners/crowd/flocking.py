"""Separation, alignment and cohesion (Reynolds, 1987), for a flock in the air and for agents that walk together."""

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

NEIGHBOURS = 7  # that a member heeds, as a starling does (Ballerini and others, 2008)
SEPARATION_RANGE = 5.0  # member's radii within which neighbours repel; tuned
START_SPACING = 3.2  # member's radii between two members at the start; tuned
LONGEST_STEP = 1 / 30  # seconds in one step of the simulation; tuned
MOST_ACCELERATION = 3.0  # cruising speeds per second that flocking may ask for; tuned
MOST_SPEED = 1.5  # cruising speeds; tuned
MOST_BANK = 0.9  # radians; tuned
OBSTACLE_HORIZON = 0.9  # seconds of flight within which a member turns from an obstacle; tuned
FORCE_SMOOTHING = 0.12  # seconds in which the steering force follows a change; tuned
BANK_SMOOTHING = 0.3  # seconds in which the banking follows that force; tuned
LOST_TIME = 2.0  # seconds at the end for which a stuck member has not seen the leader; tuned
LOST_LAG = 1.0  # seconds of flight by which a stuck member is also behind the flock; tuned

# The gain of each steering rule, per second. The user's `FlockWeights` multiply the first three.
SEPARATION_GAIN = 9  # on the cruising speed; tuned
ALIGNMENT_GAIN = 1.5  # on the difference from the neighbours' velocity; tuned
COHESION_GAIN = 0.25  # on the cruising speed; tuned
CRUISE_GAIN = 1.5  # on the difference from the member's own cruising speed; tuned
OBSTACLE_GAIN = 2.5  # on the most acceleration, so that obstacles outweigh all the rest; tuned

SPEED_RANGE = (0.9, 1.1)  # the range of the members' own cruising speeds, over the flock's; tuned
PROJECTION_ROUNDS = 4  # in which overlaps are pushed apart on each key; tuned


@dataclass(frozen=True)
class FlockWeights:
    """The user's factors on the steering rules of a flock. `following` is that on following the leader."""

    separation: float = 1.0
    alignment: float = 1.0
    cohesion: float = 1.0
    following: float = 1.0


def flocking_rules(
    places: Floats, velocities: Floats, neighbours: Ints, separation_range: float
) -> tuple[Floats, Floats, Floats]:
    """Return the (n, 3) separation, alignment and cohesion of each member.

    Separation points away from near neighbours, each of which adds a length of up to 1. Alignment is their mean
    velocity less the member's own, and cohesion is the offset to their centre. `neighbours` has (n, any) indices, with
    -1 for none.
    """
    counted = (neighbours >= 0)[..., None]
    offsets = (places[neighbours] - places[:, None]) * counted
    count = counted.sum(axis=1).clip(min=1)
    distances = length(offsets)[..., None].clip(min=1e-9)
    separation = -(offsets / distances * (1 - distances / separation_range).clip(min=0) ** 2).sum(axis=1)
    alignment = ((velocities[neighbours] - velocities[:, None]) * counted).sum(axis=1) / count
    cohesion = offsets.sum(axis=1) / count
    return separation, alignment, cohesion


def simulate_flock(
    world: World,
    leader: Floats,
    count: int,
    radius: float,
    speed: float,
    weights: FlockWeights,
    seed: int,
    progress: Progress,
) -> Floats:
    """Return the (keys, count, 3, 4) frames of a flock of spheres that follow a leader's (keys, 3) points.

    The members start round the first point, and cruise at about `speed` m/s. Each looks along its -Y, and banks. None
    touches the static scenery or another member.
    """
    rng = np.random.default_rng(seed)
    substeps = int(np.ceil(world.interval / LONGEST_STEP - 1e-6))
    step = world.interval / substeps
    cruising_speeds = speed * rng.uniform(*SPEED_RANGE, (count, 1))
    leader_velocities = np.gradient(leader, world.interval, axis=0)
    places = _start_places(world.at(0).tree, leader[0], count, radius, rng)
    velocities = cruising_speeds * unit(leader_velocities[0] + 0.3 * speed * rng.normal(size=(count, 3)) * (1, 1, 0.3))
    forces, leaning = np.zeros((count, 3)), np.zeros((count, 3))
    frames = np.empty((len(leader), count, 3, 4))
    ahead = unit(velocities)
    flock_radius = START_SPACING * radius * count ** (1 / 3) + 0.3 * speed
    for key in range(len(leader)):
        progress.enter("Flocking", 0.2 + 0.6 * key / len(leader))
        ahead = unit(ahead + 0.5 * velocities / speed)
        sideways = rotations.reject(leaning * (1, 1, 0), ahead) / GRAVITY
        up = Z + sideways * np.minimum(tan(MOST_BANK) / (length(sideways)[:, None] + 1e-9), 1)
        left = unit(rotations.cross(up, ahead))
        frames[key] = np.stack([left, -ahead, rotations.cross(ahead, left), places], axis=-1)
        trees = [world.static.tree, *([world.moving_at((key + 1) * world.interval).tree] if world.movers else [])]
        before = places
        for _ in range(substeps):
            found = cKDTree(places).query(places, NEIGHBOURS + 1)[1][:, 1:]
            separation, alignment, cohesion = flocking_rules(
                places, velocities, np.where(found < count, found, -1), SEPARATION_RANGE * radius
            )
            to_leader = leader[key] - places
            urgency = (length(to_leader)[:, None] / flock_radius).clip(max=1.5) ** 2
            wanted = leader_velocities[key] + speed * unit(to_leader) * urgency
            steering = (
                SEPARATION_GAIN * weights.separation * speed * separation
                + ALIGNMENT_GAIN * weights.alignment * alignment
            )
            steering += COHESION_GAIN * weights.cohesion * speed * cohesion / (SEPARATION_RANGE * radius)
            to_cruise = cruising_speeds * unit(velocities) - velocities
            steering += weights.following * (wanted - velocities) + CRUISE_GAIN * to_cruise
            steering = _capped(steering, MOST_ACCELERATION * speed)
            for tree in trees:
                push = _obstacle_avoidance(tree, places, velocities, radius, OBSTACLE_HORIZON * speed)
                steering += OBSTACLE_GAIN * MOST_ACCELERATION * speed * push
            forces += (steering - forces) * min(step / FORCE_SMOOTHING, 1)
            velocities = _capped(velocities + step * forces, MOST_SPEED * speed)
            places = places + step * velocities
            leaning = leaning + (forces - leaning) * min(step / BANK_SMOOTHING, 1)
        cleared = _kept_clear(trees, before, places, radius)
        velocities = velocities + (cleared - places) / world.interval
        places = cleared
    return frames


def flock_faults(
    world: World, places: Floats, leader: Floats, radius: float, speed: float, progress: Progress
) -> list[CrowdFault]:
    """List where movers hit a flock at (keys, count, 3) places, and the members that have lost the leader.

    A member is lost if it ends far from the leader and out of its sight. A fault's `other` is the index of a mover.
    """
    found = []
    numbers = {mover.name: number for number, mover in enumerate(world.movers)}
    for key, row in enumerate(places if world.movers else ()):
        progress.tick()
        moving = world.moving_at(time := key * world.interval)
        near = queries.nearest(moving.tree, row, radius)
        for member in np.flatnonzero(near.found).tolist():
            other = numbers[moving.name_of(near.triangle[member])]
            depth = float(radius - near.distance[member])
            found.append(CrowdFault(member, other, time, time, time, depth, near.point[member]))
    tail = slice(-max(round(LOST_TIME / world.interval), 1), None)
    end = (len(places) - 1) * world.interval
    is_hidden = queries.first_crossing(world.static.tree, places[tail], leader[tail, None]).found
    is_lost = is_hidden.reshape(-1, places.shape[1]).all(axis=0)
    is_lost &= length(places[-1] - leader[-1]) > START_SPACING * radius * places.shape[1] ** (1 / 3) + LOST_LAG * speed
    since = max(end - LOST_TIME, 0)
    return found + [CrowdFault(i, None, since, end, end, 0.0, places[-1, i]) for i in np.flatnonzero(is_lost).tolist()]


def _capped(vectors: Floats, most: float) -> Floats:
    """Return (n, 3) vectors, with those that are longer than `most` shortened to that."""
    return vectors * np.minimum(most / (length(vectors)[:, None] + 1e-12), 1)


def _obstacle_avoidance(tree: TriangleTree, places: Floats, velocities: Floats, radius: float, sight: float) -> Floats:
    """Return the push on each member away from scenery beside it, and along scenery within `sight` metres ahead."""
    near = queries.nearest(tree, places, 4 * radius)
    direction = unit(velocities)
    push = unit(places - near.point) * (near.found * (4 - near.distance / radius) ** 2 / 9)[:, None]
    hits = queries.first_crossing(tree, places, places + (sight + radius) * direction)
    if hits.found.any():
        normals = queries.normals(tree.triangles[hits.triangle[hits.found]])
        own = direction[hits.found]
        normals *= -np.sign((normals * own).sum(axis=1, keepdims=True))
        along = unit(rotations.reject(own + 0.05 * rotations.cross(own, Z) + 0.02 * Z, normals))
        push[hits.found] += (1 - hits.distance[hits.found, None] / (sight + radius)) * (0.5 * normals + along)
    return push


def _kept_clear(trees: list[TriangleTree], before: Floats, places: Floats, radius: float) -> Floats:
    """Return places with the overlaps that steering has left projected out.

    A member that is still not clear stays where it was `before`.
    """
    places = places.copy()
    for _ in range(PROJECTION_ROUNDS):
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
    """Tell for each sphere whether it touches the scenery on its straight way from a start to an end."""
    count = 2 + int(length(ends - starts).max() / (0.6 * radius))
    samples = starts[:, None] + np.linspace(0, 1, count)[1:, None] * (ends - starts)[:, None]
    return np.asarray(queries.nearest(tree, samples, radius).found.reshape(len(starts), -1).any(axis=1))


def _start_places(tree: TriangleTree, middle: Floats, count: int, radius: float, rng: np.random.Generator) -> Floats:
    """Return the `count` free places of a jittered lattice that are nearest to a point, and in sight of it."""
    half = int(np.ceil((6 * count) ** (1 / 3))) + 1
    cells = np.indices((2 * half + 1,) * 3).reshape(3, -1).T - half
    places = middle + radius * (START_SPACING * cells + rng.uniform(-0.5, 0.5, cells.shape))
    places = places[np.argsort(length((places - middle) * (1, 1, 1.5)), kind="stable")]
    eye = middle + 0.01 * radius * Z
    places = places[
        ~queries.nearest(tree, places, 1.5 * radius).found & ~queries.first_crossing(tree, eye, places).found
    ]
    if len(places) < count:
        text = f"There is room for {len(places):,} of the {count:,} where the flock starts. Start it in the open."
        raise PlanError("start_blocked", text, middle)
    return places[:count]
