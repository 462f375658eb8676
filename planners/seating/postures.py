"""Fit the key poses of sitting to a body and a place: the stance in front, the landing, and the seated posture.

Each is the cheapest of a batch of candidates that rests on the seat and is clear of all else. Lengths and costs are in
metres in an adult, and were tuned by eye unless they say otherwise.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist

from ..arrays import Bools, Floats
from ..body.kinematics import THIGHS
from ..body.leg_ik import hinge_terms
from ..body.stance import FEET, whole_leg
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import X, Y, Z, length
from ..locomotion.footholds import FIRM, try_footholds
from ..locomotion.walker import SIDE_SIGNS
from .furniture import LOWEST_RAIL, highest_seat
from .seats import Seat
from .task_space import BALLS, HEELS, LEGS, PLACE, TOE_TURNS, Overlaps, TaskSpace, direction

STANCE_AHEADS = np.arange(0.06, 0.6, 0.02)  # from the edge to the ankles of someone who stands, which are tried
GROUND_STANCE = 0.16  # the least of those on the ground, where the knees need room to fold
STANCE_WIDTHS = 0.02, 0.06  # by which the feet stand wider than in a walk's end, by the seed
TOE_OUT = np.radians(9)
STANDING_KNEE = np.radians(11)
STANCE_MARGIN = 0.012  # that a standing body keeps from the seat
OVER_THE_FEET = 0.035  # by which the pelvis stands ahead of the ankles
USUAL_REACH = 0.35  # from the hips to the ankles on landing; people have 0.21 to 0.42
HIP_HEIGHT = 0.11  # of the hip joints above a seat, as a first guess
CALF = 0.085  # of the thigh's length, which must be ahead of the edge
UPRIGHT = np.radians((2, 16))  # the lean and the curl of someone who sits up
LANDING = np.radians((34, 26))  # the same as the hips meet the seat
KNEES = np.radians((50, 143))  # the range of a seated knee
EASY_KNEES = np.radians((72, 115))  # that of people on a chair
MAX_ANKLE = np.radians(40)  # the flexion of an ankle
HEEL_LIFTS = np.radians([0, 14, 28])
HEEL_COST = 0.08  # for each radian
KNEE_COST = 0.25  # for each radian outside `EASY_KNEES`
PERCH_COST = 3.0  # for each metre that the buttocks are above the seat, when the thighs bear on its edge
KNEE_ROOM = 0.16, 0.045  # that a knee should be ahead of the edge, if it is less far above it (tuned)
STEP_COST = 0.03  # of moving a foot at all
LONGEST_BACK_STEP = 0.25  # leg lengths that a foot can go back while the hips are still high (tuned)
SHORTEST_STEP = 0.04
STRAY_COST = 0.35  # for each metre that a foot is from where the posture would have it
RAIL_COST = 0.05
HANGING_COST = 0.3  # of feet that hang; an adult would rather perch on the edge
BACK_LEANS = np.radians(np.arange(2, -29, -2))  # that are tried against a back rest


@dataclass(frozen=True, eq=False)
class Sitter:
    """One character at one place, whose frame is that of the task space."""

    task: TaskSpace
    seat: Seat
    name: str  # the words by which a message names the seat

    def stances(self) -> Floats:
        """Return the standing poses in front of the place that are firm and clear, the nearest first."""
        task, size = self.task, self.task.size
        aheads = size * STANCE_AHEADS[GROUND_STANCE * self.seat.is_ground <= STANCE_AHEADS]
        points = (np.multiply.outer(-aheads, Y)[:, None] + self.half_stance * np.outer(SIDE_SIGNS, X)).reshape(-1, 3)
        tops = points + (0.1 if self.seat.is_ground else -0.04) * size * Z
        points[:, 2] = np.nan_to_num(task.level_under(tops, 2 * size), nan=-2 * size)
        sides, world = np.tile([0, 1], len(aheads)), rotations.transform(task.frame, points)
        holds = try_footholds(
            task.scenery.tree, task.measures, sides, world, SIDE_SIGNS[sides] * TOE_OUT + self.seat.yaw
        )
        is_firm = (holds.faults == FIRM).reshape(-1, 2).all(axis=1)
        points, ups = (
            part.reshape(-1, 2, 3)[is_firm] for part in (task.local(holds.points), holds.normals @ task.frame[:, :3])
        )
        legs = [
            task.footing(side, points[:, side], sign * TOE_OUT, up=ups[:, side]) for side, sign in enumerate(SIDE_SIGNS)
        ]
        return self.standing_on(np.stack(legs, axis=1))

    @property
    def half_stance(self) -> float:
        """Return the metres from the middle to each ankle, of feet that stand side by side."""
        widening = self.task.size * self.task.scene.manner.drawn("stance width", STANCE_WIDTHS)
        return float(self.task.measures.ankle_offsets[1] + widening / 2)

    def standing_on(self, legs: Floats) -> Floats:
        """Return the poses that stand at ease on the feet of (n, 2, 4, 3) legs, of those that are clear."""
        task, poses = self.task, np.tile(self.task.relaxed, (len(legs), 1, 1))
        if not len(legs):
            return poses
        poses[:, LEGS] = legs
        ankles, (fixed, swing, _) = (
            task.ankles(poses),
            hinge_terms(task.scene.frames[[whole_leg(foot) for foot in FEET]]),
        )
        poses[:, PLACE] = ankles.mean(axis=1) - OVER_THE_FEET * task.size * Y
        offsets = poses[:, PLACE, None] + task.linkage.mounts[list(THIGHS), :, 3] - ankles
        span = fixed + swing * np.cos(STANDING_KNEE)
        poses[:, PLACE, 2] += (np.sqrt((span - length(offsets[..., :2]) ** 2).clip(min=0)) - offsets[..., 2]).min(
            axis=1
        )
        is_clear = task.overlaps(task.frames(poses), margin=STANCE_MARGIN).depths <= 0
        return np.asarray(poses[is_clear & (np.ptp(ankles[..., 2], axis=1) < 0.05 * task.size)])

    @property
    def depths(self) -> Floats:
        """Return the metres behind the edge at which the hips may be, the deepest first."""
        size = self.task.size
        deepest = min(self.seat.depth - 0.1 * size, self.task.thigh - CALF * size)
        return np.linspace(max(deepest, 0.05 * size), 0.02 * size, 7)

    def _placed(self, pose: Floats, depths: Floats, trunk: Floats) -> Floats:
        poses = self.task.leaning(np.tile(pose, (len(depths), 1, 1)), *trunk)
        poses[:, PLACE] = np.outer(depths, Y) + HIP_HEIGHT * self.task.size * Z
        return poses

    def landing(self, standing: Floats, depths: Floats, rising: bool = False) -> Floats | None:
        """Return the pose in which the hips meet the seat, at one of some depths, or None if the feet cannot stay.

        Someone who is `rising` cannot fall the last of the way, and so is readier to slide forward first.
        """
        task, size = self.task, self.task.size
        depths, heels = np.array(list(product(depths, self._heels))).T
        poses = self._placed(standing, depths, LANDING)
        poses[:, PLACE, 0] = task.ankles(standing)[:, 0].mean().clip(-0.02 * size, 0.02 * size)
        poses[:, HEELS] += np.multiply.outer(heels, [foot.splay.T @ X for foot in task.measures.feet])
        reaches = (depths - task.ankles(standing)[:, 1].mean()) / size
        costs = (0.75 + 0.2 * rising) * (reaches - USUAL_REACH).clip(min=0) + 0.4 * (depths.max() - depths) / size
        return self._cheapest(
            poses, costs + HEEL_COST * heels + 4 * (0.17 - reaches).clip(min=0), False, STANDING_KNEE
        )[0]

    @property
    def _heels(self) -> Floats:
        return HEEL_LIFTS[self.task.highest_heel >= HEEL_LIFTS]

    def stepped_back(self, standing: Floats) -> Floats:
        """Return a standing pose with its front foot set back to the seat, or the same pose if it is near already."""
        task, stances = self.task, self.stances()
        ankles = task.ankles(standing)
        side = int(ankles[:, 1].argmin())
        if self.seat.is_ground or not len(stances):
            return standing
        in_reach = stances[task.ankles(stances)[:, side, 1] - ankles[side, 1] < LONGEST_BACK_STEP * task.measures.leg]
        if not len(in_reach):
            return standing
        pose, nearest = standing.copy(), in_reach[min(int(len(in_reach) == len(stances)), len(stances) - 1)]
        pose[LEGS[side]] = nearest[LEGS[side]]
        way = task.ankles(pose)[side] - ankles[side]
        is_worth_it = way[1] > 2 * SHORTEST_STEP * task.size and abs(way[2]) < 0.01 * task.size
        is_clear = len(self.standing_on(pose[None, LEGS])) and abs(np.ptp(task.ankles(pose)[:, 0])) > self.half_stance
        return pose if is_worth_it and is_clear else standing

    def seated(self, standing: Floats, wishes: Floats | None) -> Floats:
        """Return the upright seated pose, with the feet left as they stand or else set elsewhere, or refuse.

        `wishes` are the metres by which the posture would have each ankle ahead of its knee, if it cares.
        """
        batches = [self._on_floor(standing, wishes)]
        best, cost, fault = self._cheapest(*batches[0], False)
        if cost > RAIL_COST + 0.06 and not self.seat.is_ground:
            for batch, hangs in ((self._on_rails(standing), False), (self._hanging(standing), True)):
                if len(batch[0]) and batch[1].min() < cost:
                    pose, own, own_fault = self._cheapest(*batch, hangs)
                    best, cost = (pose, own) if own < cost else (best, cost)
                    fault = fault or own_fault
        if best is None:
            raise fault or PlanError("goal_blocked", f"This body finds no way to sit on {self.name}.", self.seat.edge)
        return best

    def _on_floor(self, standing: Floats, wishes: Floats | None) -> tuple[Floats, Floats]:
        """Return the candidates whose feet are on the floor, and their costs."""
        task, size = self.task, self.task.size
        stood, moves, depths = task.ankles(standing), [], self.depths
        for depth in depths:
            wish = np.zeros(2) if wishes is None else depth - task.thigh - wishes - stood[:, 1]
            further = np.arange(2) == np.abs(wish).argmax()
            moves += [(depth, *wish, *move) for move in (0 * wish, wish * further, wish, wish / 2)]
            moves += [(depth, *wish, *np.full(2, size * way)) for way in (-0.06, -0.2, 0.07)]
        rows = np.array([(*move, heel) for move, heel in product(moves, self._heels)])
        wished, ways, heels = rows[:, 1:3], rows[:, 3:5], rows[:, 5]
        steps = np.abs(ways) > SHORTEST_STEP * size
        poses = self._placed(standing, rows[:, 0], UPRIGHT)
        for side, (sign, foot) in enumerate(zip(SIDE_SIGNS, task.measures.feet, strict=True)):
            soles = np.outer(stood[side, 1] + ways[:, side], Y) + sign * self.half_stance * X
            soles[:, 2] = task.level_under(soles + stood[side, 2] * Z, 0.2 * size)
            moved = task.footing(side, soles, sign * TOE_OUT)
            moved[~task.is_on_something(np.nan_to_num(moved[:, 0]))] = np.nan
            poses[steps[:, side, None] & np.isin(np.arange(poses.shape[1]), LEGS[side])] = moved[
                steps[:, side]
            ].reshape(-1, 3)
            poses[:, HEELS[side]] += np.outer(heels, foot.splay.T @ X)
        strays = STRAY_COST * np.abs(ways * steps - wished).mean(axis=1) + depths[0] - rows[:, 0]
        costs = strays / size + STEP_COST * steps.mean(axis=1) + HEEL_COST * heels
        has_floor = np.isfinite(poses).all(axis=(1, 2))
        return poses[has_floor], costs[has_floor]

    def _on_rails(self, standing: Floats) -> tuple[Floats, Floats]:
        """Return the candidates whose feet are on a rail or a ring under the edge, and their costs."""
        task, size, ankles = self.task, self.task.size, self.task.ankles(standing)
        floor, found = ankles[0, 2] - task.measures.feet[0].ankle[2], []
        top = HIP_HEIGHT * size - 0.8 * (task.measures.leg - task.thigh)
        for side in range(2):
            across = SIDE_SIGNS[side] * task.measures.ankle_offsets[1]
            points = np.outer(size * np.arange(-0.25, 0.15, 0.006), Y) + np.array([across, 0, top])
            points[:, 2] = task.level_under(points, max(top - floor - LOWEST_RAIL * size, 0))
            if np.isnan(points[:, 2]).all():
                return np.empty((0, *standing.shape)), np.empty(0)
            found.append(points[np.nanargmax(points[:, 2] - 0.05 * points[:, 1])])
        depths, shares, pitches = np.array(list(product(self.depths[:5:2], (0.6, 0.3, 0.0), (0.15, 0.5)))).T
        poses = self._placed(standing, depths, UPRIGHT)
        for side, (point, foot) in enumerate(zip(found, task.measures.feet, strict=True)):
            poses[:, LEGS[side]] = task.footing(
                side,
                point + shares[:, None] * foot.tip * -direction(0.0, -pitches),
                0.0,
                up=direction(0.0, np.pi / 2 - pitches),
            )
            soles = task.probes_of(f"foot.{'LR'[side]}", f"toe.{'LR'[side]}")
            poses[:, BALLS[side], 2] += task.sinks(task.frames(poses), soles).clip(min=-0.03 * size) + 0.002 * size
        return poses, RAIL_COST + (self.depths[0] - depths) / size + 0.02 * (0.6 - shares + pitches)

    def _hanging(self, standing: Floats) -> tuple[Floats, Floats]:
        """Return the candidates whose lower legs hang over the edge, and their costs."""
        task, manner = self.task, self.task.scene.manner
        depths, slopes, swings = np.array(list(product(self.depths[:5:2], (-14, -6, 2), (4, 20, 40, 62, 82)))).T
        poses = self._placed(standing, depths, UPRIGHT)
        for side, sign in enumerate(SIDE_SIGNS):
            yaw, swung = (
                sign * TOE_OUT / 2,
                np.radians(np.minimum(swings + 5 * sign * manner.habit("leading foot") - 90, slopes - 6)),
            )
            bones = direction(yaw, np.radians(slopes)), direction(yaw, swung)
            poses[:, LEGS[side]] = task.aimed_leg(poses, side, bones, np.radians(16))
        return poses, HANGING_COST + (self.depths[0] - depths) / task.size + 0.001 * (swings + slopes + 10)

    def _cheapest(
        self, poses: Floats, costs: Floats, hangs: bool, least_knee: float = KNEES[0]
    ) -> tuple[Floats | None, float, PlanError | None]:
        """Return the cheapest candidate that fits once it rests on the seat, its cost, and what is in the way if none.

        The candidates are tried a few at a time, since the cheapest mostly fits.
        """
        task, size, order = self.task, self.task.size, np.argsort(costs, kind="stable")
        best, least, blames = None, np.inf, []
        for batch in np.array_split(order, [8, 32]):
            if not len(batch) or costs[batch[0]] >= least:
                break
            rested = task.rested(poses[batch], hangs)
            frames = task.frames(rested)
            buttocks, thighs = task.seat_sinks(frames)
            knees = np.column_stack([hinge_terms(frames[:, whole_leg(foot)])[2] for foot in FEET])
            ankles = rotations.angle_between(-frames[..., 2][:, np.subtract(FEET, 1)], frames[..., 2][:, FEET])
            is_bent = (frames[..., 1][:, FEET] * frames[..., 2][:, np.subtract(FEET, 1)]).sum(axis=2) > 0
            fits = np.abs(np.maximum(buttocks, thighs)) < 0.004 * size
            fits &= (task.foot_misses(rested, frames) < 1e-6 * size).all(axis=1) & (knees < KNEES[1]).all(axis=1)
            fits &= (knees > least_knee * (not hangs)).all(axis=1) & (ankles * is_bent < MAX_ANKLE).all(axis=1)
            if hangs:
                fits &= task.sinks(frames, task.probes_of("foot", "toe")) < -0.003 * size
            overlaps = task.overlaps(frames)
            blames += [(overlaps.depths[i], Overlaps(*(part[[i]] for part in overlaps))) for i in np.flatnonzero(fits)]
            strain = np.abs(knees - knees.clip(*EASY_KNEES)).max(axis=1) * (not hangs)
            own = costs[batch] + KNEE_COST * strain - PERCH_COST * buttocks.clip(max=0) / size
            _, back, up = task.local(frames[..., 3][:, np.add(THIGHS, 1)]).T / size
            own += PERCH_COST * ((back + KNEE_ROOM[0]).clip(min=0) * (up < KNEE_ROOM[1])).max(axis=0)
            own[~fits | (overlaps.depths > 0)] = np.inf
            if own.min() < least:
                best, least = rested[own.argmin()], float(own.min())
        blame = None if best is not None or not blames else self._refusal(min(blames, key=lambda one: one[0])[1])
        return best, least, blame

    def _refusal(self, overlap: Overlaps) -> PlanError:
        """Return the refusal for the overlap that even the best candidate has."""
        task, joint, triangle = self.task, int(overlap.joints[0]), int(overlap.triangles[0])
        struck = "the body" if triangle < 0 else f"'{task.scenery.name_of(triangle)}'"
        if joint in (0, *THIGHS) and abs(overlap.normals[0, 0]) > 0.6:
            short = f"{max(200 * overlap.depths[0], 1):.0f} cm"
            text = f"{self.name} is about {short} too narrow for this body, whose hips meet {struck}. Use a wider seat."
            return PlanError("goal_blocked", text, self.seat.edge)
        if joint in whole_leg(FEET[0]) + whole_leg(FEET[1]):
            return self.no_legroom(struck)
        part = task.body.part(joint, np.zeros(3))
        return PlanError("goal_blocked", f"On {self.name} the {part} would hit {struck}. Make room.", self.seat.edge)

    def no_legroom(self, struck: str | None = None) -> PlanError:
        """Return the refusal for a place whose front is blocked, by something or else by whatever is found there."""
        if struck is None:
            task, size = self.task, self.task.size
            pose = task.relaxed.copy()
            floor = -min(self.seat.height, highest_seat(task.measures))
            pose[LEGS] = [
                task.footing(s, np.array([0.1 * size * SIDE_SIGNS[s], -0.2 * size, floor]), 0) for s in (0, 1)
            ]
            pose[PLACE] = (0, -0.2 * size, floor + 0.95 * task.measures.leg + task.measures.feet[0].ankle[2])
            (triangle,) = task.overlaps(task.frames(pose[None]), margin=0.1).triangles
            struck = f"'{task.scenery.name_of(triangle)}'" if triangle >= 0 else ""
        cause = f": {struck} is in the way. Move them apart" if struck else ", or no firm floor. Put it on open ground"
        return PlanError(
            "goal_blocked", f"There is no room for the legs in front of {self.name}{cause}.", self.seat.edge
        )

    def leaning_back(self, seated: Floats) -> Floats | None:
        """Return a seated pose with its back against the back rest, or None if it meets none."""
        poses = self.task.leaning(np.tile(seated, (len(BACK_LEANS), 1, 1)), BACK_LEANS, UPRIGHT[1] - BACK_LEANS / 4)
        poses = self.task.rested(poses, self._hangs(seated))
        is_blocked = self.task.overlaps(self.task.frames(poses)).depths > 0
        return poses[is_blocked.argmax() - 1] if is_blocked.any() and not is_blocked[0] else None

    def leaning(self, seated: Floats, lean: float, curl: float) -> Floats | None:
        """Return a seated pose with another trunk, or None if that is not clear."""
        pose = self.task.rested(self.task.leaning(seated[None], lean, curl), self._hangs(seated))
        frames = self.task.frames(pose)
        is_sound = self.task.overlaps(frames).depths[0] <= 0 and self.task.foot_misses(pose, frames).max() < 1e-6
        return pose[0] if is_sound else None

    def _hangs(self, seated: Floats) -> bool:
        return not self.stands(seated).any()

    def stands(self, pose: Floats) -> Bools:
        """Tell for each foot of a pose whether something is just under its toes."""
        return self.task.is_on_something(pose[BALLS])

    def flat_feet(self, pose: Floats) -> Floats:
        """Return a seated pose with its heels down. If its feet are not side by side on the floor, they are put so."""
        task, flat, ankles = self.task, pose.copy(), self.task.ankles(pose)
        flat[HEELS], on_floor = 0, pose[BALLS, 2].max() - task.footing(0, 0 * Z, 0)[0, 2] + self.seat.height
        is_level = (rotations.from_vector(pose[TOE_TURNS])[:, 2, 2] > 0.99).all()
        if not (
            self.stands(pose).all()
            and is_level
            and ankles[0, 0] - ankles[1, 0] > self.half_stance
            and abs(on_floor) < 0.01
        ):
            for side, sign in enumerate(SIDE_SIGNS):
                sole = np.array(
                    [pose[PLACE, 0] + sign * task.measures.ankle_offsets[1], ankles[side, 1], -self.seat.height]
                )
                flat[LEGS[side]] = task.footing(side, sole, sign * TOE_OUT)
        return flat

    def legs_crossed(self, seated: Floats) -> Floats | None:
        """Return a seated pose with one knee over the other, or None if the thighs or the room do not allow it."""
        task, size = self.task, self.task.size
        top = int(task.scene.manner.habit("crossing leg") > 0)
        under, sign = 1 - top, SIDE_SIGNS[top]
        if not self.stands(seated).all():
            return None
        rises, inwards = np.radians(np.array(list(product(np.arange(6, 52, 3), (20, 27, 33)))).T)
        poses = np.tile(seated, (len(rises), 1, 1))
        ankle = task.ankles(seated)[under]
        sole = np.array([-sign * 0.035 * size, ankle[1], seated[BALLS[under], 2] - task.footing(under, 0 * Z, 0)[0, 2]])
        poses[:, LEGS[under]] = task.footing(under, sole, sign * np.radians(5), length(seated[HEELS[under]]))
        bones = direction(-sign * inwards, rises), direction(-sign * np.radians(38), np.radians(-52))
        poses[:, LEGS[top]] = task.aimed_leg(poses, top, bones, np.radians(18))
        frames, shapes = task.frames(poses), task.body.shapes
        # The thighs are not tested against each other elsewhere, since they always touch at the hips.
        knees = [
            np.isin(shapes.joints, [t, t + 1]) & (shapes.spheres[:, 2] > task.thigh / 2 * (shapes.joints == t))
            for t in THIGHS
        ]
        radii = shapes.spheres[knees[0], 4:] + shapes.spheres[knees[1], 4]
        gaps = np.array(
            [(cdist(*(task.body.sphere_centres(one)[own] for own in knees)) - radii).min() for one in frames]
        )
        fits = (gaps > -0.02 * size) & (task.leg_overlaps(frames, top, 0.006).depths <= 0)
        fits &= (task.foot_misses(poses, frames).max(axis=1) < 1e-6) & (np.maximum(*task.seat_sinks(frames)) < 0.006)
        return poses[fits.argmax()] if fits.any() else None
