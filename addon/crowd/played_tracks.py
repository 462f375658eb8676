"""The tracks of agents that the user has moved or keyed, read from what their armatures play."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from bpy.types import Object
from scipy.ndimage import gaussian_filter1d

from ...planners.crowd.keyed_discs import ground_under
from ...planners.geometry.yaws import yaw_matrix, yaw_of
from ..animation import timeline
from . import keyed_characters
from .stored_tracks import StoredTracks

HIP_SMOOTHING = 2.0  # ticks over which the sway and the turn of the hips are smoothed, about half a step; tuned


def with_played(stored: StoredTracks, agents: Mapping[int, Object], frames: tuple[int, int]) -> StoredTracks:
    """Return a crowd's tracks, with those of some agents, by number, replaced by what their armatures play.

    `frames` are the crowd's first and last. Outside them each agent follows its planned track, moved and turned to join
    what it plays. May leave the scene on another frame.
    """
    places, yaws = stored.tracks.places.copy(), stored.tracks.yaws.copy()
    tick_frames = stored.frames
    is_shown = (tick_frames > frames[0] - 0.5) & (tick_frames < frames[1] + 0.5)
    for number, agent in agents.items():
        timeline.go_to(frames[0])
        present = np.flatnonzero(stored.tracks.is_present[:, number])
        shown = present[is_shown[present]]
        if not len(shown):
            continue
        rig = keyed_characters.rig_when_shown(agent)
        (poses,) = keyed_characters.joint_frames([(agent, rig)], [tick_frames[shown]])
        planned = places[shown, number]
        shifts = ground_under(poses, rig.humanoid.skeleton.size) - planned
        shifts = gaussian_filter1d(shifts, HIP_SMOOTHING, axis=0, mode="nearest")
        turns = np.unwrap(yaw_of(-poses[:, 0, :, 1]) - yaws[shown, number])
        turns = gaussian_filter1d(turns, HIP_SMOOTHING, mode="nearest")
        nearest = (present - shown[0]).clip(0, len(shown) - 1)  # for each present tick, an index into `shown`
        beyond = (places[present, number] - planned[nearest])[..., None]  # zero on the ticks that are shown
        places[present, number] = (planned + shifts)[nearest] + (yaw_matrix(turns[nearest]) @ beyond)[..., 0]
        yaws[present, number] += turns[nearest]
    return replace(stored, tracks=replace(stored.tracks, places=places, yaws=yaws))
