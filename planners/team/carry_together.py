"""Plan a whole carry: walk up, take hold, lift, march, lower and let go."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from ..arrays import Floats
from ..body.prop import Prop
from ..body.stance import FEET
from ..errors import Infeasible, PlanError
from ..geometry import rotations
from ..geometry.world import Scenery
from ..geometry.yaws import ahead_of, left_of
from ..locomotion.approach import follow_walk
from ..locomotion.destinations import OnPoint, ground_under
from ..locomotion.start import treading_space, with_floor
from ..locomotion.walk import plan_walk
from ..locomotion.walker import build_of
from ..manipulation.planning_scene import PlanningScene, starting_space
from ..manipulation.targets import Target
from ..motion.motion import Motion
from ..motion.verify import first_collision
from ..progress import Progress
from ..props.grasp_candidates import bearings
from ..props.grasp_selection import hands_of, in_the_way, ranked, require_free
from ..props.grips import Grip
from ..props.pick import grasp, laden
from ..props.placements import Placements, placings
from ..props.put import release
from ..props.transfer import PropTransfer, nearby
from . import lifting
from .carrier import Carrier, CarrierBlocked, CarryPhase, among
from .carry_phases import Team
from .formation import Post, offers_at, posts
from .reduced_system import ReducedSystem, find_course

# Metres in an adult.
GAPS = (0.3, 0.37, 0.44)  # from a carrier's ankles to the load, tried in turn
ATTEMPTS, GRIPS = 8, 5  # of the whole, and of a carrier's in each
CLEAR, KERB = 0.06, 0.04  # by which the load is lifted at least, and the unevenness of one floor
HIGH = 0.8  # a lift from which it is the height of the target that is to blame for a failure
ARM = 0.07  # the room round an elbow or a wrist
PACES = (1.0, 0.7)
ASKEW = 3.0  # metres of carrying that it is worth to leave the load square to how it lay


@dataclass(frozen=True, eq=False)
class TeamCarry:
    carriers: Sequence[Carrier]
    grips: Sequence[Grip]
    prop: Prop  # as it lies at first
    grasp: int
    release: int

    @property
    def keys(self) -> int:
        return self.carriers[0].key + 1


def plan_carry(carriers: Sequence[Carrier], prop: Prop, target: Target, seed: int, progress: Progress) -> TeamCarry:
    """The carriers' world has neither them nor the prop in it."""
    refusals: list[PlanError] = []
    for carrier in carriers:
        require_free(carrier.planning_scene.body, "both", prop)
    size = float(np.mean([carrier.planning_scene.body.skeleton.size for carrier in carriers]))
    placing = next(placings(with_floor(carriers[0].planning_scene).static, prop, target, prop.base, size))
    # Each starts close to the load, and whoever is hindered stands further off the next time.
    gaps = {carrier.name: list(GAPS) for carrier in carriers}
    while len(refusals) < ATTEMPTS and all(gaps.values()):
        try:
            fresh, now = [replace(c, stages=[], prints=[]) for c in carriers], {n: own[0] for n, own in gaps.items()}
            return _CarryAttempt(
                fresh, prop, placing, now, size, np.random.default_rng(seed + len(refusals)), progress
            ).run()
        except PlanError as refusal:
            if refusal.status in ("bad_input", "start_blocked") or isinstance(refusal, Infeasible):
                raise
            refusals.append(refusal)
            for name in [refusal.name] if isinstance(refusal, CarrierBlocked) else gaps:
                del gaps[name][0]
    raise refusals[len(refusals) // 2]  # the first and the last may only say that it stood too near or too far


@dataclass(frozen=True, eq=False)
class _CarryAttempt:
    carriers: list[Carrier]
    prop: Prop
    placing: Placements
    gaps: dict[str, float]
    size: float
    rng: np.random.Generator
    progress: Progress

    def run(self) -> TeamCarry:
        carriers, prop = self.carriers, self.prop
        feet = np.array([carrier.planning_scene.frames[FEET, :, 3].mean(axis=0) for carrier in carriers])
        taken = posts(prop.alone, feet, self.size)
        held = [self._take_hold(carrier, post) for carrier, post in zip(carriers, taken, strict=True)]
        grips, grasped = [own.grip for own in held], max(carrier.key for carrier in carriers)
        for carrier, own in zip(carriers, held, strict=True):
            carrier.wait_until(grasped, own.stages[0][0])
        likes = [laden(c.now(c.planning_scene), prop, ["R", "L"], len(carriers)) for c in carriers]
        likes = [replace(like, world=with_floor(like)) for like in likes]
        team, rise = Team(carriers, likes, self.progress), self._rise(likes)
        stoops = self._lifted(team, rise)
        figure = self._figure(team, taken)
        places, goal = self._course(figure, likes[0].world.static, grips)
        for pace in PACES:
            try:
                team.march(figure, places, pace)
                break
            except PlanError:
                if pace == PACES[-1]:
                    raise
        team.lower(goal, stoops, self.rng)
        released = carriers[0].key
        for carrier, planning_scene, grip in zip(carriers, team.planning_scenes, grips, strict=True):
            planning_scene, motion = release(nearby(planning_scene), prop.at(goal), grip, self.rng, self.progress)
            carrier.stages.append(CarryPhase(planning_scene, motion.frames))
        end = max(carrier.key for carrier in carriers)
        for carrier in carriers:
            carrier.wait_until(end, carrier.stages[-1].planning_scene)
        self._require_apart()
        return TeamCarry(carriers, grips, prop, grasped, released)

    def _take_hold(self, carrier: Carrier, post: Post) -> PropTransfer:
        """It avoids those who have been planned before it, and the others where they stand."""
        prop, own = self.prop, carrier.planning_scene
        own = replace(own, world=with_floor(own).frozen([prop.obstacle]))
        world = among(own.world, [other for other in self.carriers if other is not carrier])
        size, name = own.body.skeleton.size, f"the place of '{carrier.name}' at '{prop.name}'"
        goal = OnPoint(post.station(self.gaps[carrier.name] * size, prop.base[2] + 0.02 * size), post.yaw, name)
        walk = plan_walk(replace(own, world=world), replace(carrier.walk_query, goal=goal), self.progress)
        # The others keep clear of it as it reaches, which is verified at the end.
        walk = replace(
            walk,
            start=replace(
                walk.start,
                planning_scene=replace(walk.start.planning_scene, world=own.world.after(walk.start.prelude)),
                space=walk.start.space.among(own.world.static.tree),
            ),
        )
        found = follow_walk(own, walk, partial(self._grasp, carrier.name, post), None, self.progress)
        arrived, prelude = replace(found.arrived, world=found.arrived.world.after(found.overlap)), walk.start.prelude
        frames = found.walk.motion.frames
        carrier.stages += [CarryPhase(own, frames[: prelude + 1])] * bool(prelude)
        carrier.stages.append(CarryPhase(walk.start.planning_scene, frames[prelude:], walk.travel[prelude:]))
        carrier.stages.append(CarryPhase(arrived, found.deed.frames[found.overlap :]))
        carrier.prints.append((prelude, walk.prints))
        return found.deed

    def _grasp(self, name: str, post: Post, planning_scene: PlanningScene, steps: int | None) -> PropTransfer:
        prop, planning_scene = self.prop, nearby(planning_scene, self.prop)
        space, scenery = starting_space(planning_scene, self.progress), planning_scene.world.without([prop.name]).static
        offers = [
            lifting.when_carried(space, prop, some)
            for some in offers_at(hands_of(planning_scene.body), prop.alone, post)
        ]
        grips = ranked(space, scenery.tree, prop, offers, None, self.progress, False) if offers else iter(())
        there, hands = with_floor(self.carriers[0].planning_scene).static.tree, hands_of(planning_scene.body)
        refusals: list[PlanError] = []
        cramped = 0
        for grip in islice(grips, 3 * GRIPS):
            if len(refusals) == GRIPS:
                break
            if grip.room(hands, there, self.placing.frames).max() < 0:
                cramped += 1
                continue
            try:
                return PropTransfer((grasp(planning_scene, prop, grip, steps, self.rng, self.progress),), prop, grip)
            except PlanError as refusal:
                refusals.append(refusal)
        if cramped > len(refusals):
            raise self._no_room_for_hands()
        if refusals:
            raise lifting.refusal_of(name, refusals[0])
        culprit = in_the_way(scenery, offers, space.size) if offers else None
        cause = f"'{culprit}' is in the way" if culprit else "the hands find nothing to hold there"
        where, advice = post.station(0, prop.centre[2]), "Lay it in the open, on something narrower than itself"
        raise CarrierBlocked(
            name, "goal_blocked", f"'{prop.name}' has no free grip for '{name}': {cause}. {advice}.", where
        )

    def _lifted(self, team: Team, rise: float) -> list[Floats]:
        """Lift the load, and return the postures from which that was done."""
        try:
            return team.lift(rise, self.rng)
        except PlanError as refusal:
            climb = self.placing.spot[2] - self.prop.base[2]
            if refusal.status != "out_of_reach" or rise > climb + 1.01 * CLEAR * self.size or climb < HIGH * self.size:
                raise
            text = f"The target is {climb:.2f} m above where '{self.prop.name}' lies, and they cannot lift it so high."
            raise Infeasible("out_of_reach", f"{text} Choose a lower target.", self.placing.spot) from None

    def _rise(self, likes: list[PlanningScene]) -> float:
        """As high as any of them would have it, and at least clear of where it lies and of where it goes."""
        rises = [CLEAR * self.size + max(self.placing.spot[2] - self.prop.base[2], 0)]
        for like in likes:
            wrists = like.frames[like.body.skeleton.named("hand"), :, 3].mean(axis=0)
            rises.append(float(lifting.easy_rise(like.body, like.frames, wrists, self.prop.base[2])))
        return max(rises)

    def _figure(self, team: Team, taken: list[Post]) -> ReducedSystem:
        prop, centre, stations, walkers, levels, tops = self.prop, self.prop.centre * (1, 1, 0), [], [], [], []
        for planning_scene, post in zip(team.planning_scenes, taken, strict=True):
            build, ankles = build_of(planning_scene.body.bare, True), planning_scene.frames[FEET, :, 3].mean(axis=0)
            volume, ahead = build.volume, ahead_of(post.yaw)
            stations.append([*(ankles - centre)[:2], post.yaw])
            middle, aside = (
                ankles - centre + build.middle * ahead,
                max(volume.half_width + 0.03 * build.size - volume.half_depth, 0),
            )
            walkers += [[*(middle + sign * aside * left_of(post.yaw))[:2], volume.half_depth] for sign in (-1, 1)]
            arms = planning_scene.frames[
                [*planning_scene.body.skeleton.named("forearm"), *planning_scene.body.skeleton.named("hand")]
            ]
            walkers += [[*(joint - centre)[:2], ARM * build.size] for joint in arms[..., 3]]
            levels.append(ground_under(planning_scene.world.static.tree, ankles[None], build.size)[0][0, 2])
            tops.append(levels[-1] + volume.height + 0.03 * build.size)
        corners = rotations.place(team.load, prop.solid.corners) - centre
        bands = (
            (max(levels) + KERB * self.size, max(tops)),
            (corners[:, 2].min() - 0.7 * CLEAR * self.size, corners[:, 2].max() + 0.03),
        )
        return ReducedSystem(
            np.array(stations),
            np.array(walkers),
            _discs(corners, bearings(prop)[0][0]),
            float(np.mean(levels)),
            bands,
            self.size,
        )

    def _course(self, figure: ReducedSystem, scenery: Scenery, grips: list[Grip]) -> tuple[Floats, Floats]:
        """The figure's places, and the frame in which the prop ends."""
        prop, placing = self.prop, self.placing
        goals = np.column_stack([rotations.place(placing.frames, prop.solid.centre)[:, :2], placing.turns])
        costs = ASKEW * (np.sin(2 * placing.turns) ** 2 + 0.7 * np.sin(placing.turns) ** 2)
        for carrier, grip in zip(self.carriers, grips, strict=True):
            costs[grip.room(hands_of(carrier.planning_scene.body), scenery.tree, placing.frames) < 0] = np.inf
        if np.isinf(costs).all():
            raise self._no_room_for_hands()
        if placing.spot[2] - figure.level > 1.7 * self.size or placing.spot[2] - figure.level < -KERB * self.size:
            text = f"The target is {placing.spot[2] - figure.level:+.2f} m from the floor at '{prop.name}'"
            raise Infeasible(
                "no_route",
                f"{text}, and a team carries on one level floor. Choose a target on this floor.",
                placing.spot,
            )
        try:
            places, best = find_course(scenery, figure, prop.centre * (1, 1, 0), goals, costs, prop.name, self.progress)
        except PlanError as refusal:
            raise Infeasible(refusal.status, str(refusal), refusal.where) from None
        return places, placing.frames[best]

    def _no_room_for_hands(self) -> PlanError:
        text = f"There is no room for the hands to put '{self.prop.name}' down there. Choose a narrower support."
        return PlanError("goal_blocked", text, self.placing.spot)

    def _require_apart(self) -> None:
        for number, carrier in enumerate(self.carriers[1:], 1):
            alone = replace(carrier.planning_scene.world, static=Scenery([]), movers=())
            planning_scene = replace(
                carrier.planning_scene,
                frames=carrier.frames[0],
                at_rest=False,
                world=among(alone, self.carriers[:number]),
            )
            motion = Motion(carrier.frames, planning_scene.body.skeleton.parents, planning_scene.interval)
            if hit := first_collision(
                treading_space(planning_scene, self.progress), planning_scene.world, motion, self.progress
            ):
                text = f"The {hit.part} of '{carrier.name}' would hit {hit.struck}. Start them further apart."
                raise PlanError("no_route", text, hit.where)


def _discs(corners: Floats, yaw: float) -> Floats:
    """(n, 3) that line the rectangle round some points, whose long side lies along a yaw."""
    axes = np.array([ahead_of(yaw), left_of(yaw)])[:, :2]
    low, high = (corners[:, :2] @ axes.T).min(axis=0), (corners[:, :2] @ axes.T).max(axis=0)
    radius = float(np.clip((high - low).min() / 2, 0.05, 0.15))
    xs, ys = (
        np.linspace(a + radius, b - radius, 1 + int(np.ceil(max(b - a - 2 * radius, 0) / radius)))
        for a, b in zip(low, high, strict=True)
    )
    lining = [(x, y, radius) for x in xs for y in ys if x in xs[[0, -1]] or y in ys[[0, -1]]]
    discs = np.array([*lining, *((x, y, 0.0) for x in (low[0], high[0]) for y in (low[1], high[1]))])
    return np.column_stack([discs[:, :2] @ axes, discs[:, 2]])
