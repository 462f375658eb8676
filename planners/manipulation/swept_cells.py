"""Record which cells of the workspace the body sweeps along each roadmap edge, to find the edges that a change touches.

As in Kallmann and Matarić (2004), the workspace is a grid. They list the edges of each cell. Here an edge has a box of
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
from ..geometry.world import transformed_bounds
from ..progress import Progress

CELL = 0.02  # metres in an adult along a cell. There are 256 on each axis, and the outermost go on for ever (tuned)
POSES_PER_EDGE = 6  # poses at which an edge is sampled (tuned)
SWEEP_MARGIN = 0.02  # metres in an adult by which the body may stray from straight lines between those poses (tuned)
PARTS = 8  # the legs, the trunk with the head, and each upper arm, forearm and hand
EDGES_PER_BATCH = 50  # edges that are swept between two progress ticks (tuned)
MAX_CHANGED_BOXES = 200  # with more changed obstacles, one box round them all is used (tuned)

Cells = NDArray[np.uint8]
"""A (2, 3, parts, edges) array of the lowest and the highest cell that is swept on each axis."""


def everywhere(count: int) -> Cells:
    """Return cells that cover the whole grid for `count` unswept edges, so that any change touches them."""
    cells = np.zeros((2, 3, PARTS, count), np.uint8)
    cells[1] = 255
    return cells


def are_unswept(sweeps: Cells) -> Bools:
    """Tell for each edge whether it still has the cells that `everywhere` gave it."""
    return (sweeps[0, 0, 0] == 0) & (sweeps[1, 0, 0] == 255)


@dataclass(frozen=True, eq=False)
class WorkspaceGrid:
    """A grid along the world's axes, round a character's feet."""

    centre: Floats
    size: float  # the character's size relative to an adult

    def sweep(self, space: BodySpace, lines: Floats, progress: Progress) -> Cells:
        """Return the cells that the body sweeps along (edges, 2, coordinates) straight lines."""
        joints, boxes, parts = _boxes(space.body)
        sweeps = everywhere(len(lines))
        shares = np.linspace(0, 1, POSES_PER_EDGE)[:, None]
        for first in range(0, len(lines), EDGES_PER_BATCH):
            progress.tick()
            starts, ends = np.split(lines[first : first + EDGES_PER_BATCH], 2, axis=1)
            placed = transformed_bounds(boxes, space.frames(starts + shares * (ends - starts))[:, :, joints])
            low = placed[..., 0, :].min(axis=1)
            high = placed[..., 1, :].max(axis=1)
            for part in range(PARTS):
                box = low[:, parts == part].min(1, initial=np.inf), high[:, parts == part].max(1, initial=-np.inf)
                cells = self._cells(np.stack(box, 1), SWEEP_MARGIN)
                sweeps[:, :, part, first : first + EDGES_PER_BATCH] = cells.transpose(1, 2, 0)
        return sweeps

    def touched(self, sweeps: Cells, boxes: Floats) -> Bools:
        """Tell for each edge whether the body may enter any of (n, 2, 3) boxes along it."""
        cells = self._cells(boxes, 0.0)[..., None]
        flat = sweeps.reshape(2, 3, -1)
        near = np.flatnonzero(_overlap(flat, cells[:, 0].min(axis=0, initial=255), cells[:, 1].max(axis=0, initial=0)))
        if 1 < len(cells) <= MAX_CHANGED_BOXES:
            near = near[_overlap(flat.take(near, axis=2), cells[:, 0], cells[:, 1]).any(axis=0)]
        found = np.zeros(sweeps.shape[-1], bool)
        found[near % max(len(found), 1)] = len(cells) > 0
        return found

    def _cells(self, boxes: Floats, margin: float) -> Cells:
        """Return the cells at the corners of some boxes. A box with NaN bounds covers the whole grid."""
        places = ((boxes - self.centre) / self.size + np.array([[-margin], [margin]])) / CELL + 128
        return np.where(np.isnan(places), [[0], [255]], places).clip(0, 255).astype(np.uint8)


def _overlap(boxes: Cells, low: Cells, high: Cells) -> Bools:
    """Tell which boxes of cells overlap the box from `low` to `high`."""
    return ((boxes[0] <= high) & (boxes[1] >= low)).all(axis=-2)


def _boxes(body: Body) -> tuple[Ints, Floats, Ints]:
    """Return the joints that have spheres, the box round each one's spheres in its frame, and each one's part."""
    shapes = body.shapes
    skeleton = body.skeleton
    parts = np.ones(len(skeleton.names), int)
    parts[[joint for name in ("thigh", "shin", "foot", "toe") for joint in skeleton.named(name)]] = 0
    for first, side in zip((2, 5), SIDES, strict=True):
        parts[skeleton.named(f"upper_arm.{side}")] = first
        parts[skeleton.named(f"forearm.{side}")] = first + 1
        parts[skeleton.hand_joints(side)] = first + 2
    joints = np.setdiff1d(shapes.joints, SOLES)  # the feet never move
    spheres = [shapes.spheres[shapes.joints == joint] for joint in joints]
    boxes = [[(s[:, :3] - s[:, 3:4]).min(axis=0), (s[:, :3] + s[:, 3:4]).max(axis=0)] for s in spheres]
    return joints, np.array(boxes), parts[joints]
