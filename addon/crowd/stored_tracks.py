"""A crowd's tracks, kept as the vertices of a mesh: a row of people for each tick. Instanced walkers play from it."""

from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats, Ints
from ...planners.crowd.tracks import TICK, Tracks
from ..animation import timeline
from ..stored import lookup
from ..stored.roster import FORMAT, TRACKS, made_by

GAIT = "gait"  # the yaw, the strides taken, and the row of the cycles, or -1 while the person is absent
PERSON = "person"  # the first of its poses, or -1 if it has an armature; its scale; and its radius in metres


@dataclass(frozen=True, eq=False)
class StoredTracks:
    tracks: Tracks
    first_frame: float  # of the first tick
    frames_a_tick: float
    phases: Floats  # (ticks, n), as is the next
    gears: Floats
    looks: Ints
    scales: Floats

    @property
    def frames(self) -> Floats:
        """The frame of each tick."""
        return self.first_frame + self.frames_a_tick * np.arange(len(self.phases))

    def ticks_at(self, frames: Floats) -> Floats:
        return ((frames - self.first_frame) / self.frames_a_tick).clip(0, len(self.phases) - 1)


def holder_of(crowd: Any) -> Any:
    return next((obj for obj in made_by(crowd) if TRACKS in obj), None)


def mesh_of(stored: StoredTracks, name: str) -> Any:
    tracks, mesh, (places, yaws) = stored.tracks, bpy.data.meshes.new(name), stored.tracks.held()
    mesh.vertices.add(yaws.size)
    person = np.broadcast_to(np.column_stack([stored.looks, stored.scales, tracks.radii]), places.shape)
    gait = np.stack([yaws, stored.phases, np.where(tracks.is_present, stored.gears, -1)], axis=-1, dtype=np.float32)
    for label, values in (("position", places / timeline.unit()), (GAIT, gait), (PERSON, person)):
        attribute = mesh.attributes.get(label) or mesh.attributes.new(label, "FLOAT_VECTOR", "POINT")
        attribute.data.foreach_set("vector", np.ascontiguousarray(values, np.float32).ravel())  # type: ignore[attr-defined]
    timing = {"start": tracks.start, "first_frame": stored.first_frame, "frames_a_tick": stored.frames_a_tick}
    mesh[TRACKS] = {"version": FORMAT, "people": yaws.shape[1], "tick": TICK, **timing}
    return mesh


def read(holder: Any) -> StoredTracks:
    mesh = holder.data
    try:
        about = mesh[TRACKS]
        places, gait, person = (
            timeline.read(mesh.attributes[label].data, "vector", 3).reshape(-1, about["people"], 3)
            for label in ("position", GAIT, PERSON)
        )
    except (KeyError, ValueError):
        raise lookup.bad(
            f"The tracks in '{holder.name}' have been edited. Undo that, or add the crowd again."
        ) from None
    places = np.where(gait[..., 2:] >= 0, places.astype(float) * timeline.unit(), np.nan)
    tracks = Tracks(about["start"], places, gait[..., 0].astype(float), person[0, :, 2].astype(float))
    timing = about["first_frame"], about["frames_a_tick"]
    return StoredTracks(
        tracks, *timing, gait[..., 1].copy(), gait[..., 2].copy(), person[0, :, 0].astype(int), person[0, :, 1]
    )


def of_crowd(crowd: Any) -> StoredTracks:
    if (holder := holder_of(crowd)) is None:
        raise lookup.bad(f"The tracks of '{crowd.name}' have been deleted, so it can only be cleared.")
    return read(holder)
