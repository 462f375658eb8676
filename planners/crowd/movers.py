"""Turn moving scenery into unyielding discs, and find where it hits the agents' bodies all the same."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..body.space import BodySpace
from ..geometry import rotations
from ..geometry.world import Mover, Obstacle, World
from ..motion.verify import Collision, collision_at
from ..progress import Progress
from .body_separation import REPORTED_DEPTH
from .tracks import Tracks

SAMPLES = 6000  # random points of a mover's surface, among which the discs' points are chosen; tuned
MOST_DISCS = 400  # for one mover; tuned
CELL_GROWTH = 1.3  # the factor by which the cells grow until the discs are few enough; tuned
# Lengths are for an adult, and are multiplied by the character's size.
CELL = np.array([0.25, 0.25, 1.2])  # metres along X, Y and Z of a cell that gets one disc; tuned
DISC_RADIUS = 0.19  # metres, for cells that have not grown; tuned
WAIST_HEIGHT = 0.95  # metres under its surface point at which a disc counts as standing; tuned
BODY_REACH = 1.3  # metres from the hips within which a body lies; tuned


def mover_discs(world: World, times: Floats, size: float, progress: Progress) -> tuple[Tracks, list[str]]:
    """Return the tracks of discs that follow the surfaces of a world's movers, and the name of each disc's mover."""
    found = Tracks.none(float(times[0]), len(times))
    names = list[str]()
    for mover in world.movers:
        progress.tick()
        if any(mover.states):
            places, growth = _surface_points(mover, [world.index_of(time)[0] for time in times.tolist()], size)
            radii = np.full(places.shape[1], DISC_RADIUS * size * growth)
            found = found.beside(
                Tracks(found.start, places - (0, 0, WAIST_HEIGHT * size), np.zeros(places.shape[:2]), radii)
            )
            names += [mover.name] * len(radii)
    return found, names


def mover_hits(space: BodySpace, frames: Floats, times: Floats, world: World, progress: Progress) -> list[Collision]:
    """Return the deepest overlap with the world's movers for each pose that has one. Each pose has its own time."""
    found = []
    for pose, time in zip(frames, times.tolist(), strict=True):
        progress.tick()
        moving = world.moving_at(time, pose[0, :, 3] + np.outer((-BODY_REACH, BODY_REACH), np.full(3, space.size)))
        contacts = replace(space, tree=moving.tree).proximities(pose[None, None], 0.0, -1.0)
        if len(contacts.gap) and contacts.gap.min() < -REPORTED_DEPTH * space.size:
            found.append(collision_at(space, moving, contacts, int(contacts.gap.argmin()), pose, time))
    return found


def _surface_points(mover: Mover, states: list[int], size: float) -> tuple[Floats, float]:
    """Return (states, n, 3) points that ride on a mover's surface, and the factor by which the cells had to grow.

    There is one point for each cell that the surface passes through in the mover's first state.
    """
    first = next(filter(None, mover.states))
    rng = np.random.default_rng(0)
    triangles = np.nan_to_num(first.triangles())
    areas = rotations.length(rotations.cross(*np.diff(triangles, axis=1).swapaxes(0, 1))) + 1e-12
    faces = rng.choice(len(areas), SAMPLES, p=areas / areas.sum())
    weights = rng.dirichlet((1, 1, 1), SAMPLES)
    grown = 1.0
    points = (triangles[faces] * weights[..., None]).sum(axis=1)
    while len(kept := np.unique(np.floor(points / (grown * size * CELL)), axis=0, return_index=True)[1]) > MOST_DISCS:
        grown *= CELL_GROWTH

    def on(state: Obstacle | None) -> Floats:
        if state is None:
            return np.full((len(kept), 3), np.nan)
        corners = state.mesh.vertices[state.mesh.faces[faces[kept] % len(state.mesh.faces)]]
        return rotations.transform(state.matrix, (corners * weights[kept, :, None]).sum(axis=1))

    return np.array([on(mover.states[state]) for state in states]), grown
