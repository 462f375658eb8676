"""Find the goal postures in which a reach may end, or explain why there are none."""

from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats
from ..body import linearise, sampling
from ..body.arm_ik import SWIVELS
from ..body.carrying import carrying_postures
from ..body.coordinates import ARM_IK, LEGWORK, TRUNK, indices
from ..body.crouch import with_heels_lifted
from ..body.load import constraint_errors
from ..body.posture_cost import PostureCost
from ..body.roles import SIDES
from ..body.skeleton import MIRRORS
from ..body.space import BodySpace
from ..body.whole_body_ik import solve_postures
from ..errors import PlanError
from ..geometry import queries
from ..geometry.enclosure import enclosing
from ..geometry.rotations import Z, cross, from_axes, length, unit
from ..geometry.tree import build_tree
from ..geometry.world import Scenery
from ..motion.verify import collision_at
from ..progress import Progress

GOAL_ATTEMPTS = 6  # calls of `find_goals` before a reach is refused (tuned)
TRUNK_SAMPLES = 160  # trunk postures that are drawn in each attempt (tuned)
SUGGESTED_SAMPLES = 16  # how many of those are drawn toward the posture that the cost suggests (tuned)
KEPT_TRUNKS = 40  # trunk postures for which the arms are solved at each swivel angle (tuned)
HAND_DIRECTION_SPREAD = 0.3  # radians by which sampled fingers stray from pointing away from the body (tuned)
DUCKING = 0.3  # metres in an adult below a target for which the trunks of such hands are sampled (tuned)
IK_SEEDS = 4  # candidates that are refined by whole-body IK (tuned)
IK_ITERATIONS = 12  # iterations of whole-body IK (tuned)
RETRY_FIRMNESS = 5.0  # `PostureCost.firmness` in a second try, after the hands have missed (tuned)
POSITION_TOLERANCE = 0.0015  # metres in an adult by which a hand may miss its goal (tuned)
ANGLE_TOLERANCE = np.radians(3)  # radians by which a hand may miss its goal (tuned)
TIE_TOLERANCE = 0.2  # share of the leeway of a held prop's ties that a goal may use (tuned)
SEED_TOLERANCE = 0.06  # metres in an adult by which a candidate may miss and be worth a collision check (tuned)


class NeedsApproach(PlanError):
    """A refusal whose advice is to switch Approach on. A caller that has already tried walking must reword it."""


def find_goals(posture_cost: PostureCost, rng: np.random.Generator, attempt: int, progress: Progress) -> Floats:
    """Return (n, coordinates) valid postures that meet the cost's hand goals, the most comfortable first.

    There may be none. Without hand goals, the postures stand at ease. A higher `attempt` samples further from comfort.
    """
    space = posture_cost.space
    candidates = (
        _reaching_candidates(posture_cost, rng, attempt)
        if posture_cost.goals
        else _resting_candidates(posture_cost, rng, attempt)
    )
    candidates = carrying_postures(space, candidates, posture_cost.goals, rng)
    frames = space.frames(candidates)
    misses = posture_cost.misses(frames)[0] / space.size
    order = np.argsort((posture_cost.residuals(candidates, frames) ** 2).sum(axis=1))
    # The best candidate is refined even if it collides, as it may only brush something.
    chosen = [order[0]]
    for index in order[misses[order] < SEED_TOLERANCE]:
        if len(chosen) == IK_SEEDS + min(attempt, 4):
            break
        spread = length((candidates[chosen] - candidates[index]) * space.coordinates.lever_arms).min()
        if spread > 0.12 * space.size and space.is_valid(candidates[index]):
            chosen.append(index)
    if len(chosen) < IK_SEEDS:
        chosen += _least_blocked(posture_cost, frames, order, IK_SEEDS + min(attempt, 4) - len(chosen))
    return goals_near(posture_cost, candidates[chosen], progress, IK_ITERATIONS + 2 * min(attempt, 3))


def resting_goals(posture_cost: PostureCost, rng: np.random.Generator, progress: Progress) -> Floats:
    """Return those goal postures of a first attempt in which every arm that should rest has come to rest."""
    space, found = posture_cost.space, find_goals(posture_cost, rng, 0, progress)
    arms = [arm for arm in posture_cost.free_arms if arm.rests]
    return found[np.array([all(arm.contact_in(space, space.frames(q)) for arm in arms) for q in found], bool)]


def goals_near(posture_cost: PostureCost, seeds: Floats, progress: Progress, rounds: int = IK_ITERATIONS) -> Floats:
    """Refine some postures by whole-body IK, and return those that are valid and meet the goals, the best first."""
    settled = solve_postures(posture_cost, seeds, rounds, progress)
    met = _meets(posture_cost, settled)
    if not met.any():  # strain or a tight gap may have pulled the hand a little off its goal
        settled = solve_postures(_firm(posture_cost), settled, IK_ITERATIONS // 2, progress)
        met = _meets(posture_cost, settled)
    return settled[met][np.argsort(posture_cost.cost(settled[met]))] if met.any() else settled[:0]


def _firm(posture_cost: PostureCost) -> PostureCost:
    """Return a cost in which the hands count for more, and sparing the back under a weight for less."""
    return replace(posture_cost, firmness=RETRY_FIRMNESS, care=0.4)


def _meets(posture_cost: PostureCost, postures: Floats) -> Bools:
    """Tell for each posture whether it is valid, meets the hand goals and keeps hold of any props."""
    space = posture_cost.space
    distance, angle = posture_cost.misses(space.frames(postures))
    is_held = (
        length(constraint_errors(space.body.hold_constraints, space.frames(postures))).max(axis=1, initial=0)
        < TIE_TOLERANCE
    )
    return (
        is_held
        & (distance < POSITION_TOLERANCE * space.size)
        & (angle < ANGLE_TOLERANCE)
        & np.array([space.is_valid(q) for q in postures])
    )


def _least_blocked(posture_cost: PostureCost, frames: Floats, order: Floats, count: int) -> list[int]:
    """Return the indices of the `count` good candidates that collide least.

    In a tight place no candidate is clear by luck, but IK can move one that nearly is into the gap.
    """
    space = posture_cost.space
    best = order[1:81]
    contacts = space.proximities(frames[best, None], 0.0, 0.0)
    blocked = np.bincount(contacts.pose, np.maximum(linearise.shortfalls(space, contacts), 0), len(best))
    return list(best[np.argsort(blocked + 0.5 * posture_cost.misses(frames[best])[0], kind="stable")[:count]])


def _reaching_candidates(posture_cost: PostureCost, rng: np.random.Generator, attempt: int) -> Floats:
    """Return candidate postures for a reach: trunks from coupled sampling, with the arms solved at every swivel."""
    space = posture_cost.space
    goals = posture_cost.goals
    trunks = sampling.trunks_toward(space, rng, TRUNK_SAMPLES, goals)
    suggested, body = posture_cost.trunk.posture, indices((*TRUNK, *LEGWORK))
    # A share of the samples lies between the suggested posture and the random ones.
    near = trunks[:SUGGESTED_SAMPLES]
    near[:, body] += np.linspace(1, 0.5, SUGGESTED_SAMPLES)[:, None] * (suggested - near)[:, body]
    if posture_cost.trunk.needs_legwork:
        trunks = with_heels_lifted(space, trunks)
    frames = space.frames(trunks)
    skeleton = space.body.skeleton
    awkwardness = 0.5 * length(((trunks - suggested) * space.coordinates.lever_arms)[:, body]) / space.size
    for side, goal in goals.items():
        span = skeleton.span(f"upper_arm.{side}", f"forearm.{side}") + skeleton.span(f"forearm.{side}", f"hand.{side}")
        wrist = frames[0, skeleton.index[f"hand.{side}"], :, 3]
        span += 0.9 * float(length(goal.effector(space.body, frames[0], side) - wrist))
        stretch = length(goal.point - frames[:, skeleton.index[f"upper_arm.{side}"], :, 3]) / span
        awkwardness = awkwardness + 20 * np.maximum(stretch - 0.98, 0)
    order = np.argsort(awkwardness + (0.15 + 0.3 * attempt) * rng.random(TRUNK_SAMPLES))
    ranked = [index for index in order if _trunk_is_clear(posture_cost, frames[index])] if attempt else []
    trunks = np.repeat(trunks[[*ranked, *order][:KEPT_TRUNKS]], len(SWIVELS), axis=0)
    swivels = np.tile(SWIVELS, KEPT_TRUNKS) + rng.normal(0, 0.15, len(trunks))
    wrist_spread = min(0.6 + 0.4 * attempt, 1.6)
    wrists = sampling.REACHING_WRIST + rng.normal(size=(len(trunks), 3)) * sampling.WRIST_SPREAD * wrist_spread
    if attempt:  # the underside of a table wants the palm up, and a long sword wants to point somewhere else
        limits = space.coordinates.bounds[:, indices(ARM_IK[4:], "R")]
        anywhere = rng.uniform(limits[0], limits[1], wrists[::2].shape)
        wrists[::2] = limits.mean(axis=0) + (1, 0.7, 0.7) * (anywhere - limits.mean(axis=0))
    candidates = sampling.with_arms_solved(space, trunks, goals, swivels, wrists)
    if attempt % 2 and all(goal.rotation is None for goal in goals.values()):
        turned = {side: _from_the_open_side(space, goal, side, len(trunks), rng) for side, goal in goals.items()}
        lower = {side: sampling.HandGoal(goal.point - DUCKING * space.size * Z) for side, goal in goals.items()}
        trunks = with_heels_lifted(space, sampling.trunks_toward(space, rng, len(trunks), lower))
        candidates = np.vstack([candidates, sampling.with_arms_solved(space, trunks, turned, swivels, wrists)])
    candidates = _with_idle_arms_varied(posture_cost, candidates, rng, attempt)
    for arm in (arm for arm in posture_cost.free_arms if arm.rests):
        candidates = arm.laid_down(space, candidates)
    return candidates


def _from_the_open_side(
    space: BodySpace, goal: sampling.HandGoal, side: str, count: int, rng: np.random.Generator
) -> sampling.HandGoal:
    """Return a fingertip's goal with `count` rotations of the hand, each of which leaves the hand room.

    The fingers point roughly away from the body, and the palm faces what is nearest. A hand that simply continues its
    arm would not get under a table's top.
    """
    away = unit((goal.point - space.start_frames[0, :, 3]) * (1, 1, 0))
    fingers = unit(away + HAND_DIRECTION_SPREAD * rng.normal(size=(3 * count, 3)))
    palms = goal.point - sampling.PALM_DISTANCE * space.size * fingers
    near = queries.nearest(space.tree, palms, space.size)
    is_cut = queries.first_crossing(space.tree, palms, goal.point - 0.1 * (goal.point - palms)).found
    best = np.argsort(np.where(is_cut, 0, -near.distance), kind="stable")[:count]
    facing = np.where(near.found[:, None], near.point - palms, -Z)
    return replace(goal, rotation=from_axes(fingers, MIRRORS[side] * cross(fingers, facing))[rng.permutation(best)])


def _trunk_is_clear(posture_cost: PostureCost, frames: Floats) -> bool:
    """Tell whether a pose is about free of collisions in all but its arms."""
    space = posture_cost.space
    contacts = space.proximities(frames[None, None], 0.0, 0.0)
    joints = space.body.spheres.links[contacts.node[linearise.shortfalls(space, contacts) > 0.01 * space.size], 0]
    return not (joints <= space.body.skeleton.index["head"]).any()


def _resting_candidates(posture_cost: PostureCost, rng: np.random.Generator, attempt: int) -> Floats:
    """Return candidate postures that stand at ease. In later attempts, half of them crouch."""
    space = posture_cost.space
    q = np.tile(posture_cost.trunk.posture, (60, 1))
    if attempt:  # under a low ceiling, a person cannot stand up
        below = sampling.HandGoal(space.start_frames[0, :, 3] - space.stance.heading @ (0, 0.3, 0.5) * space.size)
        q[30:] = sampling.trunks_toward(space, rng, 30, {"R": below})
    q = sampling.balanced(space, space.coordinates.clamp(q))
    q[1:] = _with_idle_arms_varied(posture_cost, q[1:], rng, attempt + 1)
    return q


def _with_idle_arms_varied(posture_cost: PostureCost, q: Floats, rng: np.random.Generator, attempt: int) -> Floats:
    """Lift, draw back or bend the arms that have no goal at random, since they may hang into a table or the body."""
    for side in SIDES:
        if side not in posture_cost.goals:
            spread = np.array([0.25, 0.2, 0.15, 0.35]) * min(0.3 + attempt, 2.5) * rng.random((len(q), 1))
            noise = rng.normal(size=(len(q), 4))
            noise[:, 1], noise[:, 3] = -np.abs(noise[:, 1]), np.abs(noise[:, 3])
            q[:, indices(ARM_IK[:4], side)] += spread * noise
    return posture_cost.space.coordinates.clamp(q)


def refuse_if_enclosed(posture_cost: PostureCost, scenery: Scenery, what: str) -> None:
    """Refuse a hand goal that lies inside a closed obstacle. `what` names the target in the message."""
    for goal in posture_cost.goals.values():
        if name := enclosing(scenery, goal.point, posture_cost.space.start_frames[0, :, 3]):
            raise PlanError(
                "goal_blocked",
                f"'{name}' encloses {what}. Move the target out, or exclude that object from the obstacles.",
                goal.point,
            )


def refusal_without_goals(
    posture_cost: PostureCost, scenery: Scenery, what: str, rng: np.random.Generator, progress: Progress
) -> PlanError:
    """Return the refusal for goals that no posture meets.

    The target is out of reach if that is so in an empty world, and blocked otherwise.
    """
    space = posture_cost.space
    alone = replace(posture_cost, space=space.with_scenery(build_tree(np.empty((0, 3, 3)))))
    seeds = _reaching_candidates(alone, rng, 0) if posture_cost.goals else _resting_candidates(alone, rng, 0)
    tried = solve_postures(alone, seeds[np.argsort(alone.cost(seeds))[:IK_SEEDS]], 3 * IK_ITERATIONS, progress)
    alone = _firm(alone)
    tried = solve_postures(alone, tried, IK_ITERATIONS, progress)
    frames = space.frames(tried[alone.cost(tried).argmin()])
    distance, angle = posture_cost.misses(frames)
    own = alone.space.proximities(frames[None, None], 0.0, linearise.PREFERRED_SELF_CLEARANCE)
    in_its_own_way = (linearise.shortfalls(space, own) > 0.001 * space.size).any()
    is_near = distance < SEED_TOLERANCE / 2 * space.size
    if angle > ANGLE_TOLERANCE and is_near and not in_its_own_way:
        text = f"The wrist cannot turn to match {what}: it falls {np.degrees(angle):.0f}° short."
        if all(goal.palm is None for goal in posture_cost.goals.values()):
            text += " The fingers go along the target's -Y and the palm faces its -Z."
            text += " Turn or move the target, or switch Align off."
        return PlanError("out_of_reach", text, posture_cost.focus)
    if distance > POSITION_TOLERANCE * space.size and not (is_near and in_its_own_way):
        return out_of_reach(what, float(distance), posture_cost.focus)
    contacts = space.proximities(frames[None, None], linearise.PREFERRED_CLEARANCE, linearise.PREFERRED_SELF_CLEARANCE)
    if not len(contacts.gap):
        return NeedsApproach(
            "out_of_budget",
            f"Found no posture for {what}. Move it a little, or switch Approach on.",
            posture_cost.focus,
        )
    hit = collision_at(space, scenery, contacts, int(linearise.shortfalls(space, contacts).argmax()), frames)
    return PlanError(
        "goal_blocked",
        f"There is no room for {what}: the {hit.part} would hit {hit.struck}. "
        + ("Move the target or the character" if hit.obstacle else "Move the target, or try the other hand")
        + (", or exclude that object from the obstacles." if hit.obstacle else "."),
        hit.where,
    )


def out_of_reach(what: str, distance: float, where: Floats | None) -> PlanError:
    """Return the refusal for a target that is `distance` metres out of reach."""
    amount = f"{distance:.2f} m" if distance >= 0.095 else f"{100 * distance:.1f} cm"
    return NeedsApproach(
        "out_of_reach",
        f"{what[0].upper()}{what[1:]} is about {amount} out of reach with the feet where they are. "
        "Move it or the character closer, or switch Approach on.",
        where,
    )
