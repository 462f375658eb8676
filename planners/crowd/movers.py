"""Moving scenery as discs, which follow points of its surface, and where it hits bodies all the same."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..body.space import BodySpace
from ..geometry import rotations
from ..geometry.world import Mover, Obstacle, World
from ..motion.verify import Collision, collision_at
from ..progress import Progress
from .body_separation import REPORTED
from .tracks import Tracks

SAMPLES, MOST_DISCS = 6000, 400
# Metres in an adult.
CELL, RADIUS, WAIST = np.array([0.25, 0.25, 1.2]), 0.19, 0.95  # a disc counts as on the ground that far below its point
REACH = 1.3  # from the hips, within which a body lies


def discs_of(world: World, times: Floats, size: float, progress: Progress) -> tuple[Tracks, list[str]]:
    """And the name of each disc's mover."""
    found, names = Tracks.none(float(times[0]), len(times)), list[str]()
    for mover in world.movers:
        progress.tick()
        if any(mover.states):
            places, cells = _followed(mover, [world.index_of(time)[0] for time in times.tolist()], size)
            radii = np.full(places.shape[1], RADIUS * size * cells)
            found = found.beside(Tracks(found.start, places - (0, 0, WAIST * size), np.zeros(places.shape[:2]), radii))
            names += [mover.name] * len(radii)
    return found, names


def mover_hits(space: BodySpace, frames: Floats, times: Floats, world: World, progress: Progress) -> list[Collision]:
    """Return the deepest overlap with the world's movers, for each of some poses at their times that has one."""
    found = []
    for pose, time in zip(frames, times.tolist(), strict=True):
        progress.tick()
        moving = world.moving_at(time, pose[0, :, 3] + np.outer((-REACH, REACH), np.full(3, space.size)))
        contacts = replace(space, tree=moving.tree).contacts(pose[None, None], 0.0, -1.0)
        if len(contacts.gap) and contacts.gap.min() < -REPORTED * space.size:
            found.append(collision_at(space, moving, contacts, int(contacts.gap.argmin()), pose, time))
    return found


def _followed(mover: Mover, states: list[int], size: float) -> tuple[Floats, float]:
    """(states, n, 3) points, one to each cell that the surface first lies in, and by how much the cells had to grow."""
    first = next(filter(None, mover.states))
    rng, triangles = np.random.default_rng(0), np.nan_to_num(first.triangles())
    areas = rotations.length(rotations.cross(*np.diff(triangles, axis=1).swapaxes(0, 1))) + 1e-12
    faces = rng.choice(len(areas), SAMPLES, p=areas / areas.sum())
    weights = rng.dirichlet((1, 1, 1), SAMPLES)
    grown = 1.0
    points = (triangles[faces] * weights[..., None]).sum(axis=1)
    while len(kept := np.unique(np.floor(points / (grown * size * CELL)), axis=0, return_index=True)[1]) > MOST_DISCS:
        grown *= 1.3

    def on(state: Obstacle | None) -> Floats:
        if state is None:
            return np.full((len(kept), 3), np.nan)
        corners = state.mesh.vertices[state.mesh.faces[faces[kept] % len(state.mesh.faces)]]
        return rotations.place(state.matrix, (corners * weights[kept, :, None]).sum(axis=1))

    return np.array([on(mover.states[state]) for state in states]), grown
