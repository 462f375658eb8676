"""Give a schedule its steps, and join them to the last steps of the walk that leads up to it."""

from dataclasses import dataclass, fields, replace

import numpy as np

from ..arrays import Floats
from ..geometry.rotations import distances_along
from ..geometry.world import World
from ..geometry.yaws import ahead_of
from ..locomotion.footprints import INITIAL_FOOTPRINTS, Footprints, with_lifts
from ..locomotion.initial_stance import read_initial_stance
from ..locomotion.start import WalkStart, walking_space
from ..locomotion.synthesis import Walk
from ..locomotion.track_following import TrackFollower
from ..manipulation.planning_scene import PlanningScene
from ..progress import Progress
from .schedule import Schedule

TAKE_OVER_TIME = 1.5  # seconds in an adult before a walk's last landing, by which it is taken over (tuned)
FLOWING_STEP = 0.2  # metres in an adult; a first step this far forward takes the place of the closing step (tuned)
FLOWING_GAIN = 0.2  # seconds in an adult by which the hand then takes hold sooner (tuned)


@dataclass(frozen=True, eq=False)
class LeadIn:
    """The start of the work on a part: the character as it is then, and the steps that it has left to its stance."""

    given: PlanningScene  # as the request begins
    walk: Walk | None  # that leads up to the part, if any
    key: int  # of that walk, on which the work takes over
    start: WalkStart  # among the scenery round the part, without the part
    footprints: Footprints  # whose keys count from `key`

    @classmethod
    def of(cls, given: WalkStart, walk: Walk | None, world: World, progress: Progress) -> "LeadIn":
        """Return the lead-in from a walk, or else from where the character stands. `world` is as at that start."""
        start, prints = (walk.start, walk.footprints) if walk else (given, None)
        first, key, stance = INITIAL_FOOTPRINTS, 0, start.initial_stance
        scene = replace(start.planning_scene, frames=stance.frames, at_rest=False, may_settle=False)
        if walk and prints:
            latest = prints.lands[-1] - TAKE_OVER_TIME * start.walker.time_scale / scene.interval
            middles = (prints.lifts + prints.lands) // 2
            for index in np.flatnonzero((middles < latest) & (middles > 0))[::-1].tolist():
                frames, previous = walk.motion.frames[start.prelude + middles[index] - np.array([0, 1])]
                striding = read_initial_stance(
                    scene.world.static.tree, start.walker.measures, frames, previous, scene.interval
                )
                if striding.swinging == prints.sides[index]:
                    first, key, stance = index, int(middles[index]), striding
                    scene = replace(scene, frames=frames, previous=previous)
                    break
        scene = replace(scene, world=world.after(start.prelude + key))
        start = replace(start, planning_scene=scene, space=walking_space(scene, progress), initial_stance=stance)
        if prints is None:
            return cls(
                given.planning_scene,
                None,
                0,
                start,
                stance.followed_by(*(np.empty((0, *s)) for s in ((), (3,), (), (3,), (), ()))),
            )
        sides, points, yaws, normals, lands, lifts = _columns(prints, slice(first, None))
        left = stance.followed_by(sides, points, yaws, normals, lands - key, np.maximum(lifts - key, 0))
        return cls(given.planning_scene, walk, start.prelude + key, start, left)

    def followed_by(self, schedule: Schedule, grasp: int, soonest: int, progress: Progress) -> tuple[Footprints, int]:
        """Return these footprints with those of a schedule that begins on the key `grasp`, and that key.

        A body that goes on forward leaves out the step that would bring its feet together. The grasp then comes a
        little earlier, though not before `soonest`.
        """
        start, own = self.start, self.footprints
        if not schedule.takes_steps:
            return own, grasp
        walker, scene = start.walker, start.planning_scene
        last = [own.before(len(own), side) for side in range(2)]
        standing = replace(
            start.initial_stance, points=own.points[last], yaws=own.yaws[last], normals=own.normals[last]
        )
        places, yaws = _from_stance(schedule, standing.points.mean(axis=0), standing.yaw)
        later = TrackFollower(scene.world.static.tree, walker, standing, places, yaws, scene.interval, []).footprints(
            progress
        )
        if len(later) == INITIAL_FOOTPRINTS:
            return own, grasp
        added, kept = _columns(later, slice(INITIAL_FOOTPRINTS, None)), len(own)
        onward = (added[1][0] - own.points[-1]) @ ahead_of(yaws[0]) / walker.measures.size
        if kept > INITIAL_FOOTPRINTS + 1 and added[0][0] == own.sides[-1] and onward > FLOWING_STEP:
            kept, grasp = kept - 1, max(grasp - round(FLOWING_GAIN * walker.time_scale / scene.interval), soonest)
        added[4], added[5] = added[4] + grasp, np.maximum(added[5] + grasp, own.lands[-1] + 2)
        if kept < len(own):
            added[5][0] = -1
        joined = (
            np.concatenate(pair) for pair in zip(_columns(own, slice(INITIAL_FOOTPRINTS, kept)), added, strict=True)
        )
        prints = start.initial_stance.followed_by(*joined)
        return with_lifts(prints, walker, False, scene.interval, start.initial_stance.swinging is not None), grasp


def _columns(prints: Footprints, rows: slice) -> list[np.ndarray]:
    return [getattr(prints, column.name)[rows] for column in fields(prints)]


def _from_stance(schedule: Schedule, point: Floats, yaw: float) -> tuple[Floats, Floats]:
    """Return a schedule's places and yaws, bent to begin where the feet really stand."""
    gone = distances_along(schedule.points)
    shares = 1 - gone / gone[-1]
    turns = 2 * np.pi * np.rint((yaw - schedule.yaws[0]) / (2 * np.pi))
    shift = np.outer(shares, (1, 1, 0)) * (point - schedule.points[0]) + (0, 0, point[2] - schedule.points[0, 2])
    return schedule.points + shift, schedule.yaws + turns
