"""The tracks of agents that the user has moved or keyed, read from what they play."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ...planners.crowd.keyed_discs import ground_under
from ...planners.geometry.yaws import yaw_matrix, yaw_of
from ..animation import timeline
from . import keyed_characters
from .stored_tracks import StoredTracks

STEADYING = 2.0  # ticks over which the sway and the turn of the hips are evened out, which is about half a step


def with_played(stored: StoredTracks, agents: Mapping[int, Any], frames: tuple[int, int]) -> StoredTracks:
    """Return a crowd's tracks with those of some agents, by number, as they play over its first and last frame.

    Before and after that, each goes on as it was planned to. May leave the scene on another frame.
    """
    places, yaws = stored.tracks.places.copy(), stored.tracks.yaws.copy()
    moments = stored.frames
    is_shown = (moments > frames[0] - 0.5) & (moments < frames[1] + 0.5)
    for number, agent in agents.items():
        timeline.go_to(frames[0])
        there = np.flatnonzero(stored.tracks.is_present[:, number])
        if not len(ticks := there[is_shown[there]]):
            continue
        rig = keyed_characters.rig_when_shown(agent)
        (poses,) = keyed_characters.joint_frames([(agent, rig)], [moments[ticks]])
        planned = places[ticks, number]
        shifts = gaussian_filter1d(
            ground_under(poses, rig.figure.skeleton.size) - planned, STEADYING, axis=0, mode="nearest"
        )
        turns = gaussian_filter1d(
            np.unwrap(yaw_of(-poses[:, 0, :, 1]) - yaws[ticks, number]), STEADYING, mode="nearest"
        )
        nearest = (there - ticks[0]).clip(0, len(ticks) - 1)
        beyond = (places[there, number] - planned[nearest])[..., None]
        places[there, number] = (planned + shifts)[nearest] + (yaw_matrix(turns[nearest]) @ beyond)[..., 0]
        yaws[there, number] += turns[nearest]
    return replace(stored, tracks=replace(stored.tracks, places=places, yaws=yaws))
