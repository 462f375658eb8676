"""A crowd's tracks, stored as a mesh with one vertex for each agent on each tick, ordered by tick and then by agent.

The object that has this mesh is the crowd's *tracks object*. Its geometry nodes show the instanced walkers.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection, Mesh, Object

from ...planners.arrays import Bools, Floats, Ints
from ...planners.crowd.tracks import TICK, Tracks
from ..animation import timeline
from ..stored import lookup
from ..stored.properties import has_custom
from ..stored.roster import FORMAT, TRACKS, made_by

# The names of the mesh's vector attributes, beside its positions.
GAIT_ATTRIBUTE = "gait"  # the yaw, the phase, and the speed level, which is -1 while the agent is absent
AGENT_ATTRIBUTE = "person"  # the agent's pose offset, its scale, and its disc's radius in metres


@dataclass(frozen=True, eq=False)
class StoredTracks:
    """The tracks of all of a crowd's n agents, by agent number, with what its instanced walkers need to play them."""

    tracks: Tracks
    first_frame: float  # the scene's frame on the first tick
    frames_per_tick: float
    phases: Floats  # (ticks, n), as `WalkCycles.timing` gives them
    speed_levels: Floats  # (ticks, n), as `WalkCycles.timing` gives them
    pose_offsets: Ints  # (n,): the index of the first baked pose of the agent's character, or -1 if it is not instanced
    scales: Floats  # (n,): the agent's size over that of its character

    @property
    def frames(self) -> Floats:
        """Return the scene's frame on each tick."""
        return self.first_frame + self.frames_per_tick * np.arange(len(self.phases))

    @property
    def is_instanced(self) -> Bools:
        """Tell whether each agent is an instanced walker. The others have an armature, or no body at all."""
        return self.pose_offsets >= 0

    def ticks_at(self, frames: Floats) -> Floats:
        """Return the ticks, with fractions, at some of the scene's frames, clipped to the first and the last tick."""
        return ((frames - self.first_frame) / self.frames_per_tick).clip(0, len(self.phases) - 1)


def tracks_object_of(crowd: Collection) -> Object | None:
    """Return the object whose mesh has a crowd's tracks, or None if the user has deleted it."""
    return next((obj for obj in made_by(crowd) if has_custom(obj, TRACKS)), None)


def to_mesh(stored: StoredTracks, name: str) -> Mesh:
    """Return a new mesh that stores some tracks. Its positions are in the scene's units."""
    tracks = stored.tracks
    places, yaws = tracks.held()
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(yaws.size)
    agents = np.broadcast_to(np.column_stack([stored.pose_offsets, stored.scales, tracks.radii]), places.shape)
    speed_levels = np.where(tracks.is_present, stored.speed_levels, -1)
    gait = np.stack([yaws, stored.phases, speed_levels], axis=-1, dtype=np.float32)
    for label, values in (("position", places / timeline.unit()), (GAIT_ATTRIBUTE, gait), (AGENT_ATTRIBUTE, agents)):
        attribute: Any = mesh.attributes.get(label) or mesh.attributes.new(label, "FLOAT_VECTOR", "POINT")
        attribute.data.foreach_set("vector", np.ascontiguousarray(values, np.float32).ravel())
    mesh[TRACKS] = {
        "version": FORMAT,
        "people": yaws.shape[1],
        "tick": TICK,
        "start": tracks.start,
        "first_frame": stored.first_frame,
        "frames_a_tick": stored.frames_per_tick,
    }
    return mesh


def read(tracks_object: Object) -> StoredTracks:
    """Return the tracks in a tracks object. Refuse a mesh that has been edited out of shape."""
    mesh: Any = tracks_object.data
    try:
        header = mesh[TRACKS]
        places, gait, agents = (
            timeline.read(mesh.attributes[label].data, "vector", 3).reshape(-1, header["people"], 3)
            for label in ("position", GAIT_ATTRIBUTE, AGENT_ATTRIBUTE)
        )
    except (KeyError, ValueError):
        raise lookup.bad(
            f"The tracks in '{tracks_object.name}' have been edited. Undo that, or add the crowd again."
        ) from None
    places = np.where(gait[..., 2:] >= 0, places.astype(float) * timeline.unit(), np.nan)
    return StoredTracks(
        tracks=Tracks(header["start"], places, gait[..., 0].astype(float), agents[0, :, 2].astype(float)),
        first_frame=header["first_frame"],
        frames_per_tick=header["frames_a_tick"],
        phases=gait[..., 1].copy(),
        speed_levels=gait[..., 2].copy(),
        pose_offsets=agents[0, :, 0].astype(int),
        scales=agents[0, :, 1],
    )


def of_crowd(crowd: Collection) -> StoredTracks:
    """Return a crowd's tracks. Refuse a crowd whose tracks object has been deleted."""
    if (tracks_object := tracks_object_of(crowd)) is None:
        raise lookup.bad(f"The tracks of '{crowd.name}' have been deleted, so it can only be cleared.")
    return read(tracks_object)


def visible_walkers(crowds: Iterable[Collection], start: float, frames: Floats) -> Tracks:
    """Return the discs of some crowds' visible instanced walkers, on frames a tick apart from `start` seconds on."""
    discs = Tracks.none(start, len(frames))
    for tracks_object in filter(None, map(tracks_object_of, crowds)):
        if tracks_object.visible_get():
            stored = read(tracks_object)
            walkers = stored.tracks.only(stored.is_instanced)
            ticks = np.rint(stored.ticks_at(frames)).astype(int)
            discs = discs.beside(Tracks(start, walkers.places[ticks], walkers.yaws[ticks], walkers.radii))
    return discs
