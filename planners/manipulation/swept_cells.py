"""Where in the room the body is along each edge of a roadmap, so that a change there finds the edges it touches.

As in Kallmann and Matarić (2004) the room is a grid. They list the edges of each cell. Here an edge has a box of
cells for each part of the body, which is small enough to store, and is compared with a change in microseconds.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..arrays import Bools, Floats, Ints
from ..body.body import Body
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..body.stance import SOLES
from ..geometry.world import placed_bounds
from ..progress import Progress

CELL = 0.02  # metres in an adult. There are 256 along each axis, and the outermost go on for ever
MOMENTS = 6  # at which an edge is posed
BULGE = 0.02  # metres in an adult by which the body may stray from the straight lines between those
PARTS = 8  # the legs, the trunk with the head, and each upper arm, forearm and hand
BATCH = 50
MOST_CHANGES = 200  # more than these are taken as one box

Cells = NDArray[np.uint8]
"""(2, 3, parts, edges): the least cell and the greatest, on each axis."""


def everywhere(count: int) -> Cells:
    """For edges that have not been swept yet, which any change must be taken to touch."""
    cells = np.zeros((2, 3, PARTS, count), np.uint8)
    cells[1] = 255
    return cells


def are_unswept(sweeps: Cells) -> Bools:
    return (sweeps[0, 0, 0] == 0) & (sweeps[1, 0, 0] == 255)


@dataclass(frozen=True, eq=False)
class WorkspaceGrid:
    """Along the world's axes, round a character's feet."""

    centre: Floats
    size: float

    def sweep(self, space: BodySpace, lines: Floats, progress: Progress) -> Cells:
        """For (edges, 2, dimensions) lines."""
        joints, boxes, parts = _boxes(space.body)
        sweeps, shares = everywhere(len(lines)), np.linspace(0, 1, MOMENTS)[:, None]
        for first in range(0, len(lines), BATCH):
            progress.tick()
            starts, ends = np.split(lines[first : first + BATCH], 2, axis=1)
            placed = placed_bounds(boxes, space.frames(starts + shares * (ends - starts))[:, :, joints])
            low, high = placed[..., 0, :].min(axis=1), placed[..., 1, :].max(axis=1)
            for part in range(PARTS):
                box = low[:, parts == part].min(1, initial=np.inf), high[:, parts == part].max(1, initial=-np.inf)
                sweeps[:, :, part, first : first + BATCH] = self._cells(np.stack(box, 1), BULGE).transpose(1, 2, 0)
        return sweeps

    def touched(self, sweeps: Cells, boxes: Floats) -> Bools:
        """The edges along which the body may enter any of (n, 2, 3) boxes."""
        cells, flat = self._cells(boxes, 0.0)[..., None], sweeps.reshape(2, 3, -1)
        near = np.flatnonzero(_overlap(flat, cells[:, 0].min(axis=0, initial=255), cells[:, 1].max(axis=0, initial=0)))
        if 1 < len(cells) <= MOST_CHANGES:
            near = near[_overlap(flat.take(near, axis=2), cells[:, 0], cells[:, 1]).any(axis=0)]
        found = np.zeros(sweeps.shape[-1], bool)
        found[near % max(len(found), 1)] = len(cells) > 0
        return found

    def _cells(self, boxes: Floats, margin: float) -> Cells:
        """A box that is not a number may be anywhere."""
        places = ((boxes - self.centre) / self.size + np.array([[-margin], [margin]])) / CELL + 128
        return np.where(np.isnan(places), [[0], [255]], places).clip(0, 255).astype(np.uint8)


def _overlap(boxes: Cells, low: Cells, high: Cells) -> Bools:
    return ((boxes[0] <= high) & (boxes[1] >= low)).all(axis=-2)


def _boxes(body: Body) -> tuple[Ints, Floats, Ints]:
    """The joints that have spheres, the box round those in each one's frame, and the part that it belongs to."""
    shapes, skeleton = body.shapes, body.skeleton
    parts = np.ones(len(skeleton.names), int)
    parts[[joint for name in ("thigh", "shin", "foot", "toe") for joint in skeleton.named(name)]] = 0
    for first, side in zip((2, 5), SIDES, strict=True):
        parts[skeleton.named(f"upper_arm.{side}")], parts[skeleton.named(f"forearm.{side}")] = first, first + 1
        parts[skeleton.hand_joints(side)] = first + 2
    joints = np.setdiff1d(shapes.joints, SOLES)  # the feet never move
    spheres = [shapes.spheres[shapes.joints == joint] for joint in joints]
    boxes = [[(s[:, :3] - s[:, 3:4]).min(axis=0), (s[:, :3] + s[:, 3:4]).max(axis=0)] for s in spheres]
    return joints, np.array(boxes), parts[joints]
