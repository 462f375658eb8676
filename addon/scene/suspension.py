"""Read a car as it was built, though an earlier move has left its wheels hanging down to uneven ground."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.body.solid import Solid
from ...planners.geometry.world import Mesh
from ...planners.rigid.move_query import MoveQuery
from ..animation import timeline
from ..stored import holds, records
from . import props

LEAST_DROP = 1e-4  # metres from which a wheel counts as hanging down (tuned)


def as_built(
    query: MoveQuery, parts: list[Object], wheels: list[Object], start: int, read_hubs: Callable[[], Floats]
) -> MoveQuery:
    """Return a car's query with the wheels drawn back in, and with how far each hangs down at the frame `start`.

    `parts` are all the objects that move. `read_hubs` returns the (wheels, 3) hubs in the car's frame, on the current
    frame. The wheels count as drawn in where their first planned motion starts.
    """
    first = min((motion.start for wheel in wheels for motion in records.motions(wheel)), default=start)
    if first >= start:
        return query
    with timeline.visiting(first):
        up = np.eye(3)[np.abs(query.frame[2, :3]).argmax()] * np.sign(query.frame[2, :3])
        drops = (read_hubs() - query.wheels) @ up
    if drops.max() < LEAST_DROP:
        return query
    lifts = np.outer(drops, up)
    wheel_parts = [holds.parts(wheel) for wheel in wheels]
    chassis = [part for part in parts if not any(part in own for own in wheel_parts)]
    meshes = []
    for group, shift in zip([chassis, *wheel_parts], [np.zeros(3), *lifts], strict=True):
        if solid := props.read_solid(group, query.frame, timeline.to_metres()):
            meshes.append(Mesh(solid.mesh.vertices + shift, solid.mesh.faces))
    return replace(query, solid=Solid(Mesh.joined(meshes)), wheels=query.wheels + lifts, start_drops=drops)
