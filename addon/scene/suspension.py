"""Read a car as it was built, though an earlier move has left its wheels hanging down to uneven ground."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...planners.arrays import Floats
from ...planners.body.solid import Solid
from ...planners.geometry.world import Mesh
from ...planners.rigid.move_query import MoveQuery
from ..animation import timeline
from ..stored import holds, records
from . import props

HANGING = 1e-4  # metres from which a wheel counts as hanging down


def as_built(
    order: MoveQuery, parts: list[Any], wheels: list[Any], start: int, read_hubs: Callable[[], Floats]
) -> MoveQuery:
    """Return a move whose shape and hubs have the wheels drawn in, and which says how far they hang at its start.

    `parts` are all the objects that move. `read_hubs` gives the hubs in the car's frame, on the current frame.
    """
    first = min((motion.start for wheel in wheels for motion in records.motions(wheel)), default=start)
    if first >= start:
        return order
    with timeline.visiting(first):
        up = np.eye(3)[np.abs(order.frame[2, :3]).argmax()] * np.sign(order.frame[2, :3])
        sags = (read_hubs() - order.wheels) @ up
    if sags.max() < HANGING:
        return order
    raises, rolling = np.outer(sags, up), [holds.parts(wheel) for wheel in wheels]
    groups = [[part for part in parts if not any(part in own for own in rolling)], *rolling]
    meshes = []
    for group, shift in zip(groups, [np.zeros(3), *raises], strict=True):
        if solid := props.read_solid(group, order.frame, timeline.to_metres()):
            meshes.append(Mesh(solid.mesh.vertices + shift, solid.mesh.faces))
    return replace(order, solid=Solid(Mesh.joined(meshes)), wheels=order.wheels + raises, start_drops=sags)
