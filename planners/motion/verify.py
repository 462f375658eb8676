"""Verify a motion: check its keys as Blender will play them, against the world as it is at each moment."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import filterfalse

import numpy as np

from ..arrays import Floats
from ..body.collision import Proximities
from ..body.contacts import fleshy_joints, planted_joints
from ..body.kinematics import THIGHS
from ..body.space import BodySpace
from ..body.stance import SOLES
from ..geometry import rotations
from ..geometry.world import Scenery, World
from ..progress import Progress
from .allowances import Allowances
from .collision_report import Collision as Collision
from .motion import Motion
from .slips import first_slip
from .stretch import KEYS_PER_STRETCH, MotionStretch
from .tolerances import SEAT_DEPTH, SOLE_DEPTH, STRICT

SELF_OVERLAP = STRICT.self_overlap
RESTING_DEPTH = 0.012  # metres in an adult that the skin of a start pose may be sunk (tuned)
LOAD_DEPTH = 0.035  # the same for a prop as it is picked up, since it may have been placed by eye (tuned)


def blocked_start(space: BodySpace, scenery: Scenery, ignored: Sequence[int] = ()) -> Collision | None:
    """Return where the start pose is deeper in the scenery than resting on it explains, or None.

    The `ignored` joints are not checked.
    """
    body = space.body
    allowed = np.where(planted_joints(space.contacts, len(space.start_frames)), SEAT_DEPTH, RESTING_DEPTH)
    allowed[fleshy_joints(body.skeleton) if space.is_seated else []] = SEAT_DEPTH
    allowed[[*SOLES, *(thigh + 1 for thigh in THIGHS)]] = SOLE_DEPTH
    allowed[list(ignored)] = np.inf
    allowed = space.size * allowed[body.probe_joints]
    of_loads = slice(len(body.bare.probe_joints), None)
    allowed[of_loads] = np.maximum(allowed[of_loads], LOAD_DEPTH * space.size)
    is_near = space.allowed_contacts.resting_gaps[0, :, 3] < STRICT.bulge * space.size
    probes = np.flatnonzero(np.isin(body.probe_joints, body.spheres.links[is_near & body.spheres.is_leaf, 0]))
    (depths,), hits = body.skin_depths(scenery.tree, space.start_frames[None], probes, allowed[probes].min(initial=1))
    if not (depths > allowed[probes]).any():
        return None
    worst = int((depths - allowed[probes]).argmax())
    sphere, hit = body.shapes.probe_spheres[probes[worst]], np.count_nonzero(depths[:worst])
    joint = int(body.shapes.joints[sphere])
    part = body.part(joint, body.shapes.spheres[sphere, :3])
    return Collision(0.0, joint, part, scenery.name_of(hits.triangle[hit]), depths[worst], hits.point[hit])


def first_collision(space: BodySpace, world: World, motion: Motion, progress: Progress) -> Collision | None:
    """Return a fault of a motion that begins in the space's start pose, or None if the motion is sound.

    A contact that slips is found first. Then the static scenery and the body itself are checked, in order of time, and
    last the movers. So a collision with a mover may come earlier than the one that is returned.
    """
    if slip := first_slip(space.body.skeleton, motion):
        return slip
    last, joints = len(motion.frames) - 1, np.ones(len(motion.parents), bool)
    stretch_in = partial(
        MotionStretch,
        space.body,
        motion.frames,
        motion.interval,
        joints=joints,
        tolerances=STRICT,
        resting_sceneries={},
    )
    static = Allowances(space if space.tree is world.static.tree else space.with_scenery(world.static.tree), motion)
    for first in range(0, max(last, 1), KEYS_PER_STRETCH):
        stretch = stretch_in(replace(world, movers=()), first, min(first + KEYS_PER_STRETCH, last))
        if found := _first_in(static, stretch, progress):
            return found
    moving, movers = None, replace(world, static=Scenery([], world.static.region))
    for key in range(last if world.movers else 0):
        if (stretch := stretch_in(movers, key, key + 1)).meets_movers:
            # What a mover touches at the start is resting contact too, such as a lift's floor under the feet.
            moving = moving or Allowances(space.with_scenery(world.moving_at(0).tree), motion, is_of_movers=True)
            if found := _first_in(moving, stretch, progress):
                return found
    return None


def _first_in(allowances: Allowances, stretch: MotionStretch, progress: Progress) -> Collision | None:
    """Return the first overlap of spheres in a stretch that has no excuse, or else the first such skin, or None."""
    progress.tick()
    scan = allowances.scan(stretch, progress)
    firsts = (next(filterfalse(allowances.excuses, hits), None) for hits in (scan.self_hits(), *scan.sphere_hits()))
    hit = min(filter(None, firsts), key=lambda hit: (hit.key, hit.joint, hit.obstacle is None), default=None)
    if hit is None:
        in_order = sorted(scan.skin_hits(), key=lambda hit: (hit.key, -hit.depth))
        if (hit := next(filterfalse(allowances.excuses, in_order), None)) is None:
            return None
    part = stretch.body.part(hit.joint, hit.centre)
    return Collision(hit.key * stretch.interval, hit.joint, part, hit.obstacle, hit.depth, hit.where)


def collision_at(
    space: BodySpace, scenery: Scenery, proximities: Proximities, index: int, frames: Floats, time: float = 0.0
) -> Collision:
    """Describe the proximity with some index as a `Collision`, given the (joints, 3, 4) pose that has it."""
    spheres, links, _ = space.body.spheres
    node, gap = proximities.node[index], proximities.gap[index]
    centre = rotations.transform(frames[links[node, 0]], spheres[node, :3])
    where = centre - proximities.normal[index] * (spheres[node, 3] + gap)
    name = None if proximities.is_self[index] else scenery.name_of(proximities.other[index])
    joint = int(links[node, 0])
    return Collision(float(time), joint, space.body.part(joint, spheres[node, :3]), name, float(-gap), where)
