"""Plan a whole team carry: walk up, take hold, lift, march, lower and let go."""

from collections.abc import Iterable, Sequence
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
from ..locomotion.approach import act_after_walk
from ..locomotion.destinations import OnPoint
from ..locomotion.start import walking_space, with_floor
from ..locomotion.walk import plan_walk
from ..manipulation.planning_scene import PlanningScene, starting_space
from ..manipulation.targets import Target
from ..motion.motion import Motion
from ..motion.verify import first_collision
from ..progress import Progress
from ..props.grasp_selection import blocking_obstacle, hands_of, ranked_grips, require_free
from ..props.grips import Grip
from ..props.pick import plan_grasp, with_prop_in_hand
from ..props.placements import Placements, find_placements
from ..props.put import plan_release
from ..props.transfer import PropTransfer, nearby
from . import lifting
from .carrier import Carrier, CarrierBlocked, CarryPhase, with_carriers
from .carry_phases import Team
from .formation import Post, assign_posts, candidates_at_post
from .reduced_system import ReducedSystem, find_path
from .reduction import FLOOR_UNEVENNESS, LEAST_LIFT, reduce_team

GAPS = (0.3, 0.37, 0.44)  # metres in an adult from a carrier's ankles to the load, tried in turn (tuned)
ATTEMPTS = 8  # most attempts at the whole carry (tuned)
GRIPS_PER_CARRIER = 5  # grips that may fail for one carrier in one attempt (tuned)
HIGH_LIFT = 0.8  # metres in an adult from which a failed lift is blamed on the target's height (tuned)
HIGHEST_TARGET = 1.7  # metres in an adult over the floor, beyond which a target is on another floor (tuned)
PACES = (1.0, 0.7)  # shares of the usual marching speed, tried in turn (tuned)
ASKEW_COST = 3.0  # metres of carrying that it is worth to leave the load square to how it lay (tuned)


@dataclass(frozen=True, eq=False)
class TeamCarry:
    """A planned carry: each carrier's phases and grip, and the keys of the grasp and the release."""

    carriers: Sequence[Carrier]
    grips: Sequence[Grip]
    prop: Prop  # as it lies at first
    grasp: int
    release: int

    @property
    def keys(self) -> int:
        """Return the number of keys, which is the same for every carrier."""
        return self.carriers[0].key + 1


def plan_carry(carriers: Sequence[Carrier], prop: Prop, target: Target, seed: int, progress: Progress) -> TeamCarry:
    """Plan for some characters to carry a prop to a target. Raises `PlanError`.

    Each carrier's world must have neither the carriers nor the prop in it. The given carriers are not changed.
    """
    refusals: list[PlanError] = []
    for carrier in carriers:
        require_free(carrier.planning_scene.body, "both", prop)
    size = float(np.mean([carrier.planning_scene.body.skeleton.size for carrier in carriers]))
    placements = next(find_placements(with_floor(carriers[0].planning_scene).static, prop, target, prop.base, size))
    # Each carrier starts close to the load, and one who is blocked stands further off the next time.
    gaps = {carrier.name: list(GAPS) for carrier in carriers}
    ranks = np.argsort([carrier.planning_scene.manner.habit("eagerness") for carrier in carriers], kind="stable")
    carriers = [replace(c, eagerness=e) for c, e in zip(carriers, np.linspace(-1, 1, len(ranks))[ranks], strict=True)]
    while len(refusals) < ATTEMPTS and all(gaps.values()):
        try:
            fresh = [replace(c, phases=[], prints=[]) for c in carriers]
            present_gaps = {n: own[0] for n, own in gaps.items()}
            rng = np.random.default_rng(seed + len(refusals))
            return _CarryAttempt(fresh, prop, placements, present_gaps, size, rng, progress).run()
        except PlanError as refusal:
            if refusal.status in ("bad_input", "start_blocked") or isinstance(refusal, Infeasible):
                raise
            refusals.append(refusal)
            for name in [refusal.name] if isinstance(refusal, CarrierBlocked) else gaps:
                del gaps[name][0]
    raise refusals[len(refusals) // 2]  # the first and the last may only say that a carrier stood too near or too far


@dataclass(frozen=True, eq=False)
class _CarryAttempt:
    """One attempt at the whole carry, with each carrier at one distance from the load."""

    carriers: list[Carrier]
    prop: Prop
    placements: Placements
    gaps: dict[str, float]  # by the carrier's name: metres in an adult from its ankles to the load
    size: float  # the carriers' mean size
    rng: np.random.Generator
    progress: Progress

    def run(self) -> TeamCarry:
        """Plan all the phases in order. Raises `PlanError`."""
        carriers, prop = self.carriers, self.prop
        feet = np.array([carrier.planning_scene.frames[FEET, :, 3].mean(axis=0) for carrier in carriers])
        posts = assign_posts(prop.alone, feet, self.size)
        grasps = [self._take_hold(carrier, post) for carrier, post in zip(carriers, posts, strict=True)]
        grips = [own.grip for own in grasps]
        grasped = max(carrier.key for carrier in carriers)
        for carrier, own in zip(carriers, grasps, strict=True):
            carrier.wait_until(grasped, own.movements[0][0])
        loaded_scenes = [
            with_prop_in_hand(c.scene_now(c.planning_scene), prop, ["R", "L"], len(carriers)) for c in carriers
        ]
        loaded_scenes = [replace(loaded_scene, world=with_floor(loaded_scene)) for loaded_scene in loaded_scenes]
        team = Team(carriers, loaded_scenes, self.progress)
        rise = self._lift_height(loaded_scenes)
        stoops = self._lift(team, rise)
        system = reduce_team(team, prop, posts, self.size)
        poses, goal = self._find_path(system, loaded_scenes[0].world.static, grips)
        for pace in PACES:
            try:
                team.march(system, poses, pace)
                break
            except PlanError:
                if pace == PACES[-1]:
                    raise
        team.lower(goal, stoops, self.rng)
        released = carriers[0].key
        for carrier, planning_scene, grip in zip(carriers, team.planning_scenes, grips, strict=True):
            planning_scene, motion = plan_release(nearby(planning_scene), prop.at(goal), grip, self.rng, self.progress)
            carrier.phases.append(CarryPhase(planning_scene, motion.frames))
        end = max(carrier.key for carrier in carriers)
        for carrier in carriers:
            carrier.wait_until(end, carrier.phases[-1].planning_scene)
        self._require_apart()
        return TeamCarry(carriers, grips, prop, grasped, released)

    def _take_hold(self, carrier: Carrier, post: Post) -> PropTransfer:
        """Plan a carrier's walk to its post and its grasp, and add them to its phases.

        The walk avoids the carriers who were planned before, as they move, and the others where they stand.
        """
        prop, own = self.prop, carrier.planning_scene
        own = replace(own, world=with_floor(own).with_static([prop.obstacle]))
        world = with_carriers(own.world, [other for other in self.carriers if other is not carrier])
        size = own.body.skeleton.size
        name = f"the place of '{carrier.name}' at '{prop.name}'"
        goal = OnPoint(post.standing_point(self.gaps[carrier.name] * size, prop.base[2] + 0.02 * size), post.yaw, name)
        walk = plan_walk(replace(own, world=world), replace(carrier.walk_query, goal=goal), self.progress)
        # The reach ignores the other carriers. That they stay apart is verified at the end.
        walk = replace(
            walk,
            start=replace(
                walk.start,
                planning_scene=replace(walk.start.planning_scene, world=own.world.after(walk.start.prelude)),
                space=walk.start.space.with_scenery(own.world.static.tree),
            ),
        )
        found = act_after_walk(own, walk, partial(self._grasp, carrier.name, post), None, self.progress)
        arrived = replace(found.arrived, world=found.arrived.world.after(found.overlap))
        prelude = walk.start.prelude
        frames = found.walk.motion.frames
        if prelude:
            carrier.phases.append(CarryPhase(own, frames[: prelude + 1]))
        carrier.phases.append(CarryPhase(walk.start.planning_scene, frames[prelude:], walk.travel[prelude:]))
        carrier.phases.append(CarryPhase(arrived, found.action.frames[found.overlap :]))
        carrier.prints.append((prelude, walk.footprints))
        return found.action

    def _grasp(self, name: str, post: Post, planning_scene: PlanningScene, steps: int | None) -> PropTransfer:
        """Plan a carrier's reach for the load with the best grip that also leaves room for the hands at the target."""
        prop = self.prop
        planning_scene = nearby(planning_scene, prop)
        space = starting_space(planning_scene, self.progress)
        scenery = planning_scene.world.without([prop.name]).static
        candidates = [
            lifting.with_carrying_costs(space, prop, some)
            for some in candidates_at_post(hands_of(planning_scene.body), prop.alone, post)
        ]
        grips: Iterable[Grip] = ()
        if candidates:
            grips = ranked_grips(space, scenery.tree, prop, candidates, None, self.progress, keeps_base_free=False)
        scenery_tree = with_floor(self.carriers[0].planning_scene).static.tree
        hands = hands_of(planning_scene.body)
        refusals: list[PlanError] = []
        cramped = 0
        for grip in islice(grips, 3 * GRIPS_PER_CARRIER):
            if len(refusals) == GRIPS_PER_CARRIER:
                break
            if grip.clearance(hands, scenery_tree, self.placements.frames).max() < 0:
                cramped += 1
                continue
            try:
                return PropTransfer(
                    (plan_grasp(planning_scene, prop, grip, steps, self.rng, self.progress),), prop, grip
                )
            except PlanError as refusal:
                refusals.append(refusal)
        if cramped > len(refusals):
            raise self._no_room_for_hands()
        if refusals:
            raise lifting.reworded_for_team(name, refusals[0])
        culprit = blocking_obstacle(scenery, candidates, space.size) if candidates else None
        cause = f"'{culprit}' is in the way" if culprit else "the hands find nothing to hold there"
        where = post.standing_point(0, prop.centre[2])
        advice = "Lay it in the open, on something narrower than itself"
        raise CarrierBlocked(
            name, "goal_blocked", f"'{prop.name}' has no free grip for '{name}': {cause}. {advice}.", where
        )

    def _lift(self, team: Team, rise: float) -> list[Floats]:
        """Lift the load, and return the postures from which that was done."""
        try:
            return team.lift(rise, self.rng)
        except PlanError as refusal:
            climb = self.placements.spot[2] - self.prop.base[2]
            if (
                refusal.status != "out_of_reach"
                or rise > climb + 1.01 * LEAST_LIFT * self.size
                or climb < HIGH_LIFT * self.size
            ):
                raise
            text = f"The target is {climb:.2f} m above where '{self.prop.name}' lies, and they cannot lift it so high."
            raise Infeasible("out_of_reach", f"{text} Choose a lower target.", self.placements.spot) from None

    def _lift_height(self, loaded_scenes: list[PlanningScene]) -> float:
        """Return the metres to lift the load: as high as any carrier would have it, and clear of both its supports."""
        rises = [LEAST_LIFT * self.size + max(self.placements.spot[2] - self.prop.base[2], 0)]
        for loaded_scene in loaded_scenes:
            wrists = loaded_scene.frames[loaded_scene.body.skeleton.named("hand"), :, 3].mean(axis=0)
            rises.append(
                float(lifting.comfortable_lift(loaded_scene.body, loaded_scene.frames, wrists, self.prop.base[2]))
            )
        return max(rises)

    def _find_path(self, system: ReducedSystem, scenery: Scenery, grips: list[Grip]) -> tuple[Floats, Floats]:
        """Return the reduced system's poses along its path, and the frame in which the prop ends."""
        prop, placements = self.prop, self.placements
        goals = np.column_stack([rotations.transform(placements.frames, prop.solid.centre)[:, :2], placements.turns])
        costs = ASKEW_COST * (np.sin(2 * placements.turns) ** 2 + 0.7 * np.sin(placements.turns) ** 2)
        for carrier, grip in zip(self.carriers, grips, strict=True):
            costs[grip.clearance(hands_of(carrier.planning_scene.body), scenery.tree, placements.frames) < 0] = np.inf
        if np.isinf(costs).all():
            raise self._no_room_for_hands()
        height = placements.spot[2] - system.level
        if height > HIGHEST_TARGET * self.size or height < -FLOOR_UNEVENNESS * self.size:
            text = f"The target is {height:+.2f} m from the floor at '{prop.name}'"
            raise Infeasible(
                "no_route",
                f"{text}, and a team carries on one level floor. Choose a target on this floor.",
                placements.spot,
            )
        try:
            poses, best = find_path(scenery, system, prop.centre * (1, 1, 0), goals, costs, prop.name, self.progress)
        except PlanError as refusal:
            raise Infeasible(refusal.status, str(refusal), refusal.where) from None
        return poses, placements.frames[best]

    def _no_room_for_hands(self) -> PlanError:
        text = f"There is no room for the hands to put '{self.prop.name}' down there. Choose a narrower support."
        return PlanError("goal_blocked", text, self.placements.spot)

    def _require_apart(self) -> None:
        """Raise `PlanError` if any carrier's finished motion hits an earlier carrier's."""
        for number, carrier in enumerate(self.carriers[1:], 1):
            alone = replace(carrier.planning_scene.world, static=Scenery([]), movers=())
            planning_scene = replace(
                carrier.planning_scene,
                frames=carrier.frames[0],
                at_rest=False,
                world=with_carriers(alone, self.carriers[:number]),
            )
            motion = Motion(carrier.frames, planning_scene.body.skeleton.parents, planning_scene.interval)
            if hit := first_collision(
                walking_space(planning_scene, self.progress), planning_scene.world, motion, self.progress
            ):
                text = f"The {hit.part} of '{carrier.name}' would hit {hit.struck}. Start them further apart."
                raise PlanError("no_route", text, hit.where)
