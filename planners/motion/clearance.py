"""How near a motion comes to the world."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..body.body import Body
from ..geometry import queries, rotations
from ..geometry.world import Scenery, World
from ..progress import Progress

RANGE = 0.5  # metres
MEASURED = ("hips", "spine", "neck", "head", "clavicle", "upper_arm", "forearm", "thigh")


class ClosestApproach(NamedTuple):
    gap: float  # metres, from the skin
    key: int
    joint: int
    obstacle: str


def nearest_approach(body: Body, world: World, frames: Floats, progress: Progress) -> ClosestApproach | None:
    """Of (keys, joints, 3, 4) frames. Spheres pick the parts that may be nearest, and their skin is measured."""
    shapes, names = body.shapes, body.skeleton.names
    spheres = np.flatnonzero([names[joint].split(".")[0] in MEASURED for joint in shapes.joints])
    centres, radii = (
        rotations.place(frames[:, shapes.joints[spheres]], shapes.spheres[spheres, :3]),
        shapes.spheres[spheres, 3],
    )
    best: ClosestApproach | None = None

    def measure(scenery: Scenery, key: int) -> ClosestApproach | None:
        within = best.gap if best else RANGE
        gaps = queries.nearest(scenery.tree, centres[key], within + radii.max()).distance - radii
        probes = np.flatnonzero(np.isin(shapes.probe_spheres, spheres[gaps < within - 1e-9]))
        hits = (
            queries.nearest(scenery.tree, body.skin(frames[key : key + 1], probes)[0], within) if len(probes) else None
        )
        if hits is None or not hits.found.any():
            return best
        i = int(hits.distance.argmin())
        return ClosestApproach(
            float(hits.distance[i]), key, int(body.probe_joints[probes[i]]), scenery.name_of(hits.triangle[i])
        )

    for key in range(len(frames)):
        progress.tick()
        best = measure(world.static, key)
        if world.movers:
            reach = (best.gap if best else RANGE) + radii.max()
            region = np.array([centres[key].min(axis=0) - reach, centres[key].max(axis=0) + reach])
            best = measure(world.moving_at(key * world.interval, region), key)
    return best
