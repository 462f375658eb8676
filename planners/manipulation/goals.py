"""Find the postures in which a reach may end."""

from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats
from ..body import linearise, sampling
from ..body.arm_ik import SWIVELS
from ..body.carrying import carrying
from ..body.comfort import PostureCost
from ..body.coordinates import ARM_IK, indices
from ..body.load import straying
from ..body.roles import SIDES
from ..body.whole_body_ik import settle
from ..errors import PlanError
from ..geometry.enclosure import enclosing
from ..geometry.rotations import length
from ..geometry.tree import build_tree
from ..geometry.world import Scenery
from ..motion.verify import collision_at
from ..progress import Progress

GOAL_ATTEMPTS = 6
TRUNKS = 160  # drawn in each round
KEPT_TRUNKS = 40  # of those, for which the arms are solved at each swivel
SEEDS = 4  # of those, which are settled
SETTLING = 12
FIRM = 5.0
EXACT, ALIGNED = 0.0015, np.radians(3)  # metres in an adult, and radians
STEADY = 0.2  # of the leeway of a load's ties
NEAR_ENOUGH = 0.06  # for a seed to be worth a collision check


def find_goals(comfort: PostureCost, rng: np.random.Generator, attempt: int, progress: Progress) -> Floats:
    """Valid postures that meet the goals, the most comfortable first. Later attempts look further from comfort."""
    space = comfort.space
    candidates = _reaching(comfort, rng, attempt) if comfort.goals else _resting(comfort, rng, attempt)
    candidates = carrying(space, candidates, comfort.goals, rng)
    frames = space.frames(candidates)
    misses = comfort.misses(frames)[0] / space.size
    order = np.argsort((comfort.residuals(candidates, frames) ** 2).sum(axis=1))
    # The best is settled even if it collides, as it may only brush something.
    chosen = [order[0]]
    for index in order[misses[order] < NEAR_ENOUGH]:
        if len(chosen) == SEEDS + min(attempt, 4):
            break
        spread = length((candidates[chosen] - candidates[index]) * space.coordinates.levers).min()
        if spread > 0.12 * space.size and space.is_valid(candidates[index]):
            chosen.append(index)
    if len(chosen) < SEEDS:
        chosen += _least_blocked(comfort, frames, order, SEEDS + min(attempt, 4) - len(chosen))
    return goals_near(comfort, candidates[chosen], progress, SETTLING + 2 * min(attempt, 3))


def goals_near(comfort: PostureCost, seeds: Floats, progress: Progress, rounds: int = SETTLING) -> Floats:
    """As `find_goals`, from some postures."""
    settled = settle(comfort, seeds, rounds, progress)
    met = _meets(comfort, settled)
    if not met.any():  # strain or a tight gap may have pulled the hand a little off its goal
        settled = settle(_firm(comfort), settled, SETTLING // 2, progress)
        met = _meets(comfort, settled)
    return settled[met][np.argsort(comfort.cost(settled[met]))] if met.any() else settled[:0]


def _firm(comfort: PostureCost) -> PostureCost:
    """The hands count for more, and sparing the back under a weight for less."""
    return replace(comfort, firmness=FIRM, care=0.4)


def _meets(comfort: PostureCost, postures: Floats) -> Bools:
    space = comfort.space
    distance, angle = comfort.misses(space.frames(postures))
    is_held = length(straying(space.body.ties, space.frames(postures))).max(axis=1, initial=0) < STEADY
    return (
        is_held & (distance < EXACT * space.size) & (angle < ALIGNED) & np.array([space.is_valid(q) for q in postures])
    )


def _least_blocked(comfort: PostureCost, frames: Floats, order: Floats, count: int) -> list[int]:
    """In a tight place no candidate is clear by luck, but one that nearly is can be settled into the gap."""
    space, best = comfort.space, order[1:81]
    contacts = space.contacts(frames[best, None], 0.0, 0.0)
    blocked = np.bincount(contacts.pose, np.maximum(linearise.shortfalls(space, contacts), 0), len(best))
    return list(best[np.argsort(blocked + 0.5 * comfort.misses(frames[best])[0], kind="stable")[:count]])


def _reaching(comfort: PostureCost, rng: np.random.Generator, attempt: int) -> Floats:
    """Trunks from coupled sampling, each with the arms solved at every swivel."""
    space, goals = comfort.space, comfort.goals
    trunks = sampling.trunks_toward(space, rng, TRUNKS, goals)
    frames, skeleton = space.frames(trunks), space.body.skeleton
    awkwardness = 0.5 * length((trunks - sampling.AT_EASE) * space.coordinates.levers) / space.size
    for side, goal in goals.items():
        arm = skeleton.span(f"upper_arm.{side}", f"forearm.{side}") + skeleton.span(f"forearm.{side}", f"hand.{side}")
        wrist = frames[0, skeleton.index[f"hand.{side}"], :, 3]
        arm += 0.9 * float(length(goal.leader(space.body, frames[0], side) - wrist))
        stretch = length(goal.point - frames[:, skeleton.index[f"upper_arm.{side}"], :, 3]) / arm
        awkwardness = awkwardness + 20 * np.maximum(stretch - 0.98, 0)
    order = np.argsort(awkwardness + (0.15 + 0.3 * attempt) * rng.random(TRUNKS))
    ranked = [index for index in order if _trunk_is_clear(comfort, frames[index])] if attempt else []
    trunks = np.repeat(trunks[[*ranked, *order][:KEPT_TRUNKS]], len(SWIVELS), axis=0)
    swivels = np.tile(SWIVELS, KEPT_TRUNKS) + rng.normal(0, 0.15, len(trunks))
    wrists = sampling.EASY_WRIST + rng.normal(size=(len(trunks), 3)) * sampling.WRIST_SPREAD * min(
        0.6 + 0.4 * attempt, 1.6
    )
    if attempt:  # the underside of a table wants the palm up, and a long sword wants to point somewhere else
        limits = space.coordinates.bounds[:, indices(ARM_IK[4:], "R")]
        wrists[::2] = limits.mean(axis=0) + (1, 0.7, 0.7) * (
            rng.uniform(limits[0], limits[1], wrists[::2].shape) - limits.mean(axis=0)
        )
    return _with_idle_arms_varied(comfort, sampling.arms_to(space, trunks, goals, swivels, wrists), rng, attempt)


def _trunk_is_clear(comfort: PostureCost, frames: Floats) -> bool:
    space = comfort.space
    contacts = space.contacts(frames[None, None], 0.0, 0.0)
    joints = space.body.spheres.links[contacts.node[linearise.shortfalls(space, contacts) > 0.01 * space.size], 0]
    return not (joints <= space.body.skeleton.index["head"]).any()


def _resting(comfort: PostureCost, rng: np.random.Generator, attempt: int) -> Floats:
    space = comfort.space
    q = np.tile(sampling.AT_EASE, (60, 1))
    if attempt:  # under a low ceiling, a person cannot stand up
        below = sampling.HandGoal(space.start_frames[0, :, 3] - space.stance.heading @ (0, 0.3, 0.5) * space.size)
        q[30:] = sampling.trunks_toward(space, rng, 30, {"R": below})
    q = sampling.balanced(space, space.coordinates.clamp(q))
    q[1:] = _with_idle_arms_varied(comfort, q[1:], rng, attempt + 1)
    return q


def _with_idle_arms_varied(comfort: PostureCost, q: Floats, rng: np.random.Generator, attempt: int) -> Floats:
    """An arm that hangs into a table, or into a stout body, is lifted, drawn back or bent."""
    for side in SIDES:
        if side not in comfort.goals:
            spread = np.array([0.25, 0.2, 0.15, 0.35]) * min(0.3 + attempt, 2.5) * rng.random((len(q), 1))
            noise = rng.normal(size=(len(q), 4))
            noise[:, 1], noise[:, 3] = -np.abs(noise[:, 1]), np.abs(noise[:, 3])
            q[:, indices(ARM_IK[:4], side)] += spread * noise
    return comfort.space.coordinates.clamp(q)


def refuse_if_enclosed(comfort: PostureCost, scenery: Scenery, what: str) -> None:
    for goal in comfort.goals.values():
        if name := enclosing(scenery, goal.point, comfort.space.start_frames[0, :, 3]):
            raise PlanError(
                "goal_blocked",
                f"'{name}' encloses {what}. Move the target out, or exclude that object from the obstacles.",
                goal.point,
            )


def why_none(
    comfort: PostureCost, scenery: Scenery, what: str, rng: np.random.Generator, progress: Progress
) -> PlanError:
    """The refusal for goals that no posture meets: out of reach if that is so in an empty world, else blocked."""
    space = comfort.space
    alone = replace(comfort, space=space.among(build_tree(np.empty((0, 3, 3)))))
    seeds = _reaching(alone, rng, 0) if comfort.goals else _resting(alone, rng, 0)
    tried = settle(alone, seeds[np.argsort(alone.cost(seeds))[:SEEDS]], 3 * SETTLING, progress)
    alone = _firm(alone)
    tried = settle(alone, tried, SETTLING, progress)
    frames = space.frames(tried[alone.cost(tried).argmin()])
    distance, angle = comfort.misses(frames)
    own = alone.space.contacts(frames[None, None], 0.0, linearise.SELF_ROOM)
    in_its_own_way = (linearise.shortfalls(space, own) > 0.001 * space.size).any()
    is_near = distance < NEAR_ENOUGH / 2 * space.size
    if angle > ALIGNED and is_near and not in_its_own_way:
        text = f"The wrist cannot turn to match {what}: it falls {np.degrees(angle):.0f}° short."
        if all(goal.palm is None for goal in comfort.goals.values()):
            text += " The fingers go along the target's -Y and the palm faces its -Z."
            text += " Turn or move the target, or switch Align off."
        return PlanError("out_of_reach", text, comfort.focus)
    if distance > EXACT * space.size and not (is_near and in_its_own_way):
        return out_of_reach(what, float(distance), comfort.focus)
    contacts = space.contacts(frames[None, None], linearise.ROOM, linearise.SELF_ROOM)
    if not len(contacts.gap):
        return PlanError(
            "out_of_budget", f"Found no posture for {what}. Move it a little, or switch Approach on.", comfort.focus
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
    amount = f"{distance:.2f} m" if distance >= 0.095 else f"{100 * distance:.1f} cm"
    return PlanError(
        "out_of_reach",
        f"{what[0].upper()}{what[1:]} is about {amount} out of reach with the feet where they are. "
        "Move it or the character closer, or switch Approach on.",
        where,
    )
