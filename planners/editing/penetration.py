"""Gather into faults where a motion goes into the scene or into itself. Resting on something is no fault."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from ..arrays import Bools, Floats
from ..body.collision import AllowedContacts
from ..body.contacts import PELVIS, fleshy_joints
from ..body.stance import FEET, SOLES
from ..geometry import queries, rotations
from ..geometry.rotations import Z, length
from ..motion.scan import Hit, Scan
from ..motion.stretch import KEYS_PER_STRETCH
from ..motion.tolerances import LENIENT, SEAT_DEPTH, SEAT_SINK, SOLE_DEPTH
from ..progress import Progress
from .motion_in_scene import PENETRATION, SELF_PENETRATION, Fault, MotionInScene

RESTING_DEPTH = 0.01  # metres in an adult that a part may lie in something if it lies still (tuned)
TRUNK_RESTING_DEPTHS = {"hips": 0.025, "spine": 0.025}  # the same, for the trunk (tuned)
SUPPORTED_DEPTHS = {"hips": SEAT_DEPTH, "thigh": SEAT_DEPTH, "shin": SOLE_DEPTH}  # the same, on a level support
ARMPIT_DEPTH = 0.045  # metres in an adult by which a hanging upper arm's spheres may overlap the chest's (tuned)
SKINLESS_DEPTH = 0.085  # the same for any two parts of a rig with no skin, whose spheres are guesses (tuned)
RESTING_SPEED = 0.15  # m/s in an adult under which a part lies still (tuned)
SEATED_HEIGHT = 0.25  # metres in an adult above a seat within which the pelvis is landing on it or leaving it (tuned)
BRIDGED_KEYS = 3  # keys that may be clear in the middle of one fault (tuned)


def penetrations(motion: MotionInScene, first: int, last: int, joints: Bools, progress: Progress) -> list[Fault]:
    """Return the collisions of some joints and the props in them, on and between two keys, in order of time.

    `joints` is a mask. There is one fault for each time that a limb or a prop strikes one thing. Intended contacts are
    left out.
    """
    hits: list[Hit] = []
    for scan in _scans(motion, first, last, joints, progress):
        progress.tick()
        hits += _without_intended(motion, [*scan.self_hits(), *scan.skin_hits()], scan.stretch.first, scan.stretch.last)

    def parties(hit: Hit) -> tuple[str, ...]:
        """Return the limb, the obstacle, the other limb and the prop of a hit, by which hits are grouped."""
        return (
            motion.limbs[hit.joint],
            hit.obstacle or "",
            motion.limbs[hit.other] if hit.other >= 0 else "",
            hit.prop or "",
        )

    faults = []
    for _, group in groupby(sorted(hits, key=lambda hit: (parties(hit), hit.key)), parties):
        alike = list(group)
        starts = [0, *(np.flatnonzero(np.diff([hit.key for hit in alike]) > BRIDGED_KEYS + 1) + 1).tolist()]
        for run in (alike[a:b] for a, b in zip(starts, [*starts[1:], len(alike)], strict=True)):
            if not (_is_resting(motion, run) or _is_sitting(motion, run)):
                worst = max(run, key=lambda hit: hit.depth)
                begins, ends = int(run[0].key), int(np.ceil(run[-1].key))
                kind = SELF_PENETRATION if worst.obstacle is None else PENETRATION
                fault = Fault(kind, begins, ends, round(worst.key), worst.joint, worst.depth, worst.where)
                faults.append(replace(fault, obstacle=worst.obstacle, other=worst.other, prop=worst.prop))
    return sorted(faults, key=lambda fault: fault.first)


def _scans(motion: MotionInScene, first: int, last: int, joints: Bools, progress: Progress) -> Iterator[Scan]:
    """Yield the lenient scan of each short stretch between two keys, with the loads that the body has then."""
    holds = [one for one in motion.hold_intervals if one.first <= last and one.last >= first]
    ends = {key for one in holds for key in (one.first, one.last) if first < key < last}
    depths = np.full(len(joints), LENIENT.skin_depth * motion.size)
    ground_depths = depths.copy()
    ground_depths[[*SOLES, *(foot - 1 for foot in FEET)]] = SOLE_DEPTH * motion.size
    for start, end in pairwise([*sorted({first, *range(first, last, KEYS_PER_STRETCH), *ends}), last]):
        hold = next((one for one in holds if one.first <= start and end <= one.last), None)
        loaded = motion.with_loads_of(hold) if hold else motion
        allowed = AllowedContacts(np.empty((0, 0, 4)), _pair_gaps(loaded, joints), np.empty((0, 4)), ~joints)
        yield Scan(loaded.stretch(start, end, joints), allowed, depths, ground_depths, joints, progress)


def _pair_gaps(motion: MotionInScene, joints: Bools) -> Floats:
    """Return the gap that each pair of parts is allowed beyond the tolerance, which is none with a few exceptions."""
    body = motion.body
    _, links, pairs = body.spheres
    own, other = links[pairs, 0].T
    is_upper_arm = np.zeros(len(joints), bool)
    is_upper_arm[body.skeleton.named("upper_arm")] = True
    is_armpit = is_upper_arm[own] & (motion.limbs != "head")[other]
    overlaps = np.maximum(ARMPIT_DEPTH * is_armpit, SKINLESS_DEPTH if motion.is_skinless else LENIENT.self_overlap)
    is_tested = joints[own] | joints[other]
    for hold in body.holds:  # a load may lie on an arm that holds it
        is_load = (pairs[:, 0] >= len(body.bare.spheres.links)) & (own == hold.anchor.joint)
        is_tested &= ~(is_load & (motion.limbs == motion.limbs[hold.joint])[other])
    return np.where(is_tested, (LENIENT.self_overlap - overlaps) * motion.size, -np.inf)


def _without_intended(motion: MotionInScene, hits: list[Hit], first: int, last: int) -> list[Hit]:
    """Return the hits between two keys that no intended contact covers."""
    intended = [contact for contact in motion.intended if contact.first <= last and contact.last >= first]
    if not (hits and intended):
        return hits
    rows = ((hit.key, hit.joint, hit.depth, hit.obstacle, hit.other) for hit in hits)
    keys, joints, depths, names, others = zip(*rows, strict=True)
    columns = np.array(keys), np.array(joints), np.array(names, object), np.array(others)
    is_intended = np.any(
        [contact.covers(*columns) & (np.array(depths) <= contact.depth) for contact in intended], axis=0
    )
    return [hit for hit, flag in zip(hits, is_intended, strict=True) if not flag]


def _is_resting(motion: MotionInScene, run: list[Hit]) -> bool:
    """Tell whether a run of hits is no deeper than flesh and cushions give, and mostly lies still on what it hits."""
    names = motion.body.skeleton.names
    depths = TRUNK_RESTING_DEPTHS | (SUPPORTED_DEPTHS if any(hit.is_level for hit in run) else {})
    if run[0].obstacle is None or any(
        hit.depth > motion.size * depths.get(names[hit.joint].split(".")[0], RESTING_DEPTH) for hit in run
    ):
        return False
    speeds = [_relative_speed(motion, hit) for hit in run[:: 1 + len(run) // 9]]
    return bool(np.median(speeds) < RESTING_SPEED * motion.size**0.5)


def _is_sitting(motion: MotionInScene, run: list[Hit]) -> bool:
    """Tell whether a run of hits is only flesh that gives on the seat under the pelvis, where it rolls as it lands."""
    fleshy, seat = fleshy_joints(motion.body.skeleton), run[0].obstacle
    if seat is None or any(hit.prop or hit.joint not in fleshy or hit.depth > SEAT_SINK * motion.size for hit in run):
        return False
    for hit in run[:: 1 + len(run) // 9]:
        pelvis = hit.pose[PELVIS, :, 3]
        line = np.array([pelvis - SEATED_HEIGHT * motion.size * Z, pelvis])
        for scenery in (motion.world.static, motion.world.moving_at(hit.key * motion.interval, line)):
            below = queries.first_crossing(scenery.tree, line[1], line[0])
            if below.found[0] and scenery.name_of(below.triangle[0]) == seat:
                return True
    return False


def _relative_speed(motion: MotionInScene, hit: Hit) -> float:
    """Return the speed in m/s of a hit's point on the body, relative to the obstacle."""
    key = min(int(hit.key), max(motion.last - 1, 0))
    before, after = motion.frames[[key, min(key + 1, motion.last)], hit.joint]
    move = rotations.transform(rotations.compose(after, rotations.inverse(before)), hit.where) - hit.where
    for mover in (mover for mover in motion.world.movers if mover.name == hit.obstacle):
        move -= mover.shift(motion.world.index_of((key + 0.5) * motion.interval)[0], hit.where)
    return float(length(move)) / motion.interval
