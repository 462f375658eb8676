"""Reduce a team and its load to the rigid set of discs for which a path is planned."""

import numpy as np

from ..arrays import Floats
from ..body.prop import Prop
from ..body.stance import FEET
from ..geometry import rotations
from ..geometry.yaws import ahead_of, left_of
from ..locomotion.destinations import ground_under
from ..locomotion.walker import measure_body
from ..props.grasp_candidates import bearings
from .carry_phases import Team
from .formation import Post
from .reduced_system import ReducedSystem

LEAST_LIFT = 0.06  # metres in an adult by which the load is lifted at least (tuned)
FLOOR_UNEVENNESS = 0.04  # metres in an adult by which one level floor may be uneven (tuned)
ARM_RADIUS = 0.07  # metres in an adult of the disc round an elbow or a wrist (tuned)


def reduce_team(team: Team, prop: Prop, posts: list[Post], size: float) -> ReducedSystem:
    """Return the load and its carriers, as they now stand, as one rigid set of discs seen from above.

    `posts` has each carrier's post, and `size` is the carriers' mean size.
    """
    centre = prop.centre * (1, 1, 0)
    carrier_poses = []
    carrier_discs = []
    levels = []
    tops = []
    for planning_scene, post in zip(team.planning_scenes, posts, strict=True):
        build = measure_body(planning_scene.body.bare, True)
        ankles = planning_scene.frames[FEET, :, 3].mean(axis=0)
        volume = build.volume
        ahead = ahead_of(post.yaw)
        carrier_poses.append([*(ankles - centre)[:2], post.yaw])
        middle = ankles - centre + build.centre_ahead * ahead
        aside = max(volume.half_width + 0.03 * build.size - volume.half_depth, 0)
        carrier_discs += [[*(middle + sign * aside * left_of(post.yaw))[:2], volume.half_depth] for sign in (-1, 1)]
        skeleton = planning_scene.body.skeleton
        arms = planning_scene.frames[[*skeleton.named("forearm"), *skeleton.named("hand")]]
        carrier_discs += [[*(joint - centre)[:2], ARM_RADIUS * build.size] for joint in arms[..., 3]]
        levels.append(ground_under(planning_scene.world.static.tree, ankles[None], build.size)[0][0, 2])
        tops.append(levels[-1] + volume.height + 0.03 * build.size)
    corners = rotations.transform(team.load, prop.solid.corners) - centre
    bands = (
        (max(levels) + FLOOR_UNEVENNESS * size, max(tops)),
        (corners[:, 2].min() - 0.7 * LEAST_LIFT * size, corners[:, 2].max() + 0.03),
    )
    return ReducedSystem(
        np.array(carrier_poses),
        np.array(carrier_discs),
        _outline_discs(corners, bearings(prop)[0][0]),
        float(np.mean(levels)),
        bands,
        size,
    )


def _outline_discs(corners: Floats, yaw: float) -> Floats:
    """Return (n, 3) discs, as x, y and radius, that line the rectangle round some points.

    The rectangle's long side lies along `yaw`.
    """
    axes = np.array([ahead_of(yaw), left_of(yaw)])[:, :2]
    low = (corners[:, :2] @ axes.T).min(axis=0)
    high = (corners[:, :2] @ axes.T).max(axis=0)
    radius = float(np.clip((high - low).min() / 2, 0.05, 0.15))
    xs, ys = (
        np.linspace(a + radius, b - radius, 1 + int(np.ceil(max(b - a - 2 * radius, 0) / radius)))
        for a, b in zip(low, high, strict=True)
    )
    lining = [(x, y, radius) for x in xs for y in ys if x in xs[[0, -1]] or y in ys[[0, -1]]]
    discs = np.array([*lining, *((x, y, 0.0) for x in (low[0], high[0]) for y in (low[1], high[1]))])
    return np.column_stack([discs[:, :2] @ axes, discs[:, 2]])
