"""Plan a wait for a character in any pose. One who sits also fidgets: a hand, a foot or the back moves and returns."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..body.coordinates import HEAD, INDEX, indices, table
from ..body.kinematics import THIGHS
from ..body.roles import SIDES
from ..errors import unless_refused
from ..geometry.rotations import X, Y, Z
from ..manipulation.idle import SEATED_SWAY, plan_idle
from ..manipulation.idle_gaze import GazeTarget, draw_glances
from ..manipulation.idle_signals import IdleClock, Mood
from ..manipulation.planning_scene import PlanningScene, starting_space
from ..motion.motion import Motion
from ..progress import Progress
from .arm_rests import any_of, as_given, in_place, on_arm_rest, on_table, on_thigh
from .performing import performed
from .postures import Sitter
from .score import Score, TimedPose, seconds_per_beat
from .sit_up import is_lying
from .stand_up import sitter_of
from .task_space import LEGS

SHORTEST = 1.5  # seconds; a shorter wait has no time for a fidget (tuned)
EASING_TIME = 0.6  # seconds in an adult in which the drift and the glances come and go (tuned)
PAUSES = 0.4, 2.0  # seconds in an adult between the starts of two fidgets (tuned)
HOLDS = 1.0, 4.5  # seconds in an adult for which one is held (tuned)
MOVE_TIME = 0.8  # seconds in an adult for a hand or the back to get there (tuned)
LEANS = np.radians((5, 15))  # by which the back comes forward (tuned)
FOOT_MOVES = 0.05, 0.11  # metres in an adult by which a foot is set forward (tuned)
HEEL_LIFTS = np.radians((9, 20))  # (tuned)
SWING = 0.055  # metres in an adult by which a hanging foot swings forward (tuned)
SWING_TIME = 0.55  # seconds in an adult that it takes each way (tuned)
LYING_BREATH = table({"spine_lean": 0.02, "clavicle_down": -0.03})  # radians of a full breath (tuned)
LYING_ROLL = 4.0, 2.0, 0.5, 0.0  # degrees of the head in each band of the drift (tuned)
PARTS: tuple[str | int, ...] = (*SIDES, 0, 1, "back")  # that fidget: each hand, each foot, and the back
VIGOURS = 1.0, 0.6, 0.35  # the shares of the drift and the glances that are tried; only the last has no fidgets (tuned)


def plan_wait(scene: PlanningScene, keys: int, gaze: GazeTarget | None, seed: int, progress: Progress) -> Motion:
    """Return a verified wait at leisure, as `plan_idle` describes it."""
    has_thighs_up = (scene.frames[list(THIGHS), 2, 2] > -0.9).all()
    if has_thighs_up and gaze is None and scene.previous is None and keys * scene.interval > SHORTEST:
        with unless_refused():
            if starting_space(scene, progress).is_seated:
                sitter = sitter_of(scene)
                rng = np.random.default_rng([seed, zlib.crc32((scene.frames[0, :, 3].round(2) + 0.0).tobytes())])
                times = np.arange(keys + 1) * scene.interval / seconds_per_beat(sitter.task)
                scores = _Fidgeter(sitter, IdleClock(times, Mood.of(scene.manner.style), rng)).scores()
                return performed(sitter.task, scores, "waiting", progress, keys).motion
    return plan_idle(scene, keys, gaze, seed, progress, at_leisure=True)


@dataclass(frozen=True, eq=False)
class _Fidgeter:
    """One seated wait, from which scores are drawn. Each ends in the pose that it begins with."""

    sitter: Sitter
    clock: IdleClock

    def scores(self) -> Iterator[Score]:
        task, clock, lies = self.sitter.task, self.clock, is_lying(self.sitter.task.scene)
        for vigour in VIGOURS:
            score = Score.from_pose(task.given, in_place if lies else as_given)
            score.key(clock.duration, task.given)
            score.additions.append(vigour * (self._breathing() if lies else self._drift()))
            free_from, time = dict.fromkeys(PARTS, 0.0), clock.rng.uniform(0.1, 0.8)
            while not lies and vigour > VIGOURS[-1] and (room := clock.duration - time - 2 * MOVE_TIME - 0.05) > 0.1:
                parts = [part for part, since in free_from.items() if since < time]
                part, hold = parts[clock.rng.integers(len(parts))] if parts else None, clock.rng.uniform(*HOLDS)
                if part is not None:
                    end = time + 2 * MOVE_TIME + min(hold * clock.mood.patience, room)
                    self._fidget(score, part, time, end)
                    free_from[part] = end + 0.5
                time += clock.rng.uniform(*PAUSES) * clock.mood.patience
            yield score

    def _breathing(self) -> Floats:
        """Return what someone who lies adds: a breath that lifts the chest, and a slow roll of the head."""
        clock, offsets = self.clock, np.outer(self.clock.breath(), LYING_BREATH)
        rolls = clock.noise(np.radians([LYING_ROLL]))[:, 0]
        offsets[:, INDEX["head_turn"]] = rolls
        offsets[:, INDEX["head_nod"]] += 0.3 * np.abs(rolls).max()  # which keeps the ear out of the pillow
        return np.asarray(offsets * clock.spell(0, clock.duration, EASING_TIME, EASING_TIME)[:, None])

    def _drift(self) -> Floats:
        """Return what the breath, the drift and the glances add. The back only comes forward, off its back rest."""
        clock, spine = self.clock, indices(("spine_lean", "spine_bend", "spine_turn"))
        offsets = clock.drift(self.sitter.task.size)
        offsets[:, spine] *= SEATED_SWAY
        offsets += draw_glances(clock)
        offsets[:, INDEX["spine_turn"]] += offsets[:, INDEX["hip_turn"]] / 2
        offsets[:, INDEX["spine_lean"]] -= offsets[:, INDEX["spine_lean"]].min() / 2
        kept = table(dict.fromkeys((*HEAD, "spine_lean", "spine_bend", "spine_turn"), 1.0))
        return np.asarray(offsets * kept * clock.spell(0, clock.duration, EASING_TIME, EASING_TIME)[:, None])

    def _fidget(self, score: Score, part: str | int, start: float, end: float) -> None:
        """Add a movement of the back, of the hand of one side, or of the foot with some number, and its return."""
        task, rng = self.sitter.task, self.clock.rng
        if isinstance(part, int):
            self._foot(score, part, start, end)
        elif part not in SIDES:
            lean = rng.uniform(*LEANS)
            change = table({"spine_lean": lean, "spine_bend": rng.uniform(-0.4, 0.4) * lean, "head_nod": -0.6 * lean})
            score.additions.append(np.outer(self.clock.spell(start, end, MOVE_TIME, MOVE_TIME), change))
        elif task.body.is_free(part):
            thigh = on_thigh(rng.uniform(0.4, 0.85), rng.uniform(0.1, 0.8))
            score.rest_arm(part, score.arms[part].pop().start, start, as_given)
            options = any_of(on_table, on_arm_rest, thigh) if rng.random() < 0.5 else any_of(thigh, on_table)
            score.rest_arm(part, start + MOVE_TIME, end - MOVE_TIME, any_of(options, as_given))
            score.rest_arm(part, end, end, as_given)

    def _foot(self, score: Score, side: int, start: float, end: float) -> None:
        task, rng, given = self.sitter.task, self.clock.rng, self.sitter.task.given[LEGS[side]]
        moved = given.copy()
        if not self.sitter.stands(task.given)[side]:
            moved[0] += task.size * SWING * (0.35 * Z - Y)
            score.hold_leg(side, start)
            for number in range(2 * int((end - start) / (2 * SWING_TIME))):
                score.legs[side].append(TimedPose(start + (number + 1) * SWING_TIME, given if number % 2 else moved))
            return
        moved[0] -= task.size * rng.uniform(*FOOT_MOVES) * Y
        pose = task.given.copy()
        pose[LEGS[side]] = moved
        frames = task.frames(pose[None])
        is_sound = task.is_on_something(moved[0]) and task.seat_sinks(frames)[1][0] < 0.004 * task.size
        if rng.random() < 0.5 or not is_sound or task.overlaps(frames).depths[0] > 0:
            moved = given.copy()
            moved[2] += min(rng.uniform(*HEEL_LIFTS), max(task.highest_heel - given[2, 0], 0)) * X
        score.step(side, start, moved, task.size)
        score.step(side, end - MOVE_TIME, given, task.size)
