"""Turn a track of stances into a verified motion of the whole body and of the part."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..body.bones import with_descendants
from ..body.contacts import Anchor, Contact, footfalls
from ..body.crowding import with_stiff_arms_brushing
from ..body.kinematics import UPPER_BODY
from ..body.roles import SIDES
from ..geometry import rotations
from ..geometry.rotations import length
from ..geometry.world import World
from ..locomotion.ending import WalkEnding
from ..locomotion.footprints import INITIAL_FOOTPRINTS, Footprints
from ..locomotion.gait import Gait
from ..locomotion.synthesis import (
    MAX_WALKING_ACCELERATION,
    JointStrain,
    accelerations,
    first_collision_if_stiff,
    first_leg_strain,
)
from ..locomotion.upper_body_avoidance import avoid_obstacles
from ..motion.motion import Motion
from ..motion.moved_scenery import MovedScenery
from ..motion.timing import STRIDING
from ..motion.verify import Collision, first_collision
from ..progress import Progress
from .footwork import LeadIn
from .part import Part
from .schedule import schedule_of, seconds_per_beat
from .stance_search import StanceTrack
from .trunk import TrunkModel, body_axes
from .upper_body import ArmWay, Phases, Tuck, UpperBodyWork

REACH_TIMES = 0.8, 1.35  # seconds in an adult that the reach takes when upright, and in the deepest crouch (tuned)
RETURN_TIMES = 0.7, 1.3  # the same for the return (tuned)
GRASP_LAGS = -0.05, 0.65  # seconds in an adult after the last step up to the part, likewise (tuned)
DEEPEST_CROUCH = 0.45  # leg lengths by which the hips then sink
RETURNED_SHARE = 0.55  # of the return, after which a walk may take over (tuned)
# The ways of the busy arm and of the free one, tried in turn (tuned).
ARM_WAYS = (ArmWay(0.2, 0.07, 0.0015), ArmWay(0.2, 0.13, 0.004), ArmWay(0.6, 0.1, 0.004), ArmWay(-0.15, 0.18, 0.007))
TUCKS = ((-14, -2, 20), (4, 10, 6), (-4, -4, 75), (-32, 6, 28), (14, -10, 40))


@dataclass(frozen=True, eq=False)
class Operation:
    """The motion in which a character opens or closes a part, from where it takes over from any walk up to that."""

    lead_in: LeadIn
    part: Part
    side: str
    motion: Motion
    travel: Floats  # (keys, 3, 4) frames that go along the ground under the body
    footprints: Footprints
    openings: Floats  # (keys,)
    phases: Phases
    moved: MovedScenery

    @property
    def keys(self) -> int:
        """The number of keys, with those of the walk up to the part."""
        return self.lead_in.key + len(self.motion.frames)

    @property
    def exits(self) -> list[int]:
        """The keys in mid-stride on which a walk may take over, once the part is still and the hand is clear."""
        phases, prints = self.phases, self.footprints
        middles = (0.45 * prints.lifts + 0.55 * prints.lands).astype(int)[INITIAL_FOOTPRINTS:-1]
        free = phases.release + RETURNED_SHARE * (phases.done - phases.release)
        return list(middles[middles >= max(phases.rest, free)].tolist())

    def fault(self, progress: Progress, played: Floats | None = None) -> Collision | None:
        """Return a fault of the motion, or of the frames that a rig plays for it."""
        start, motion = self.lead_in.start, self.motion
        space, world = start.space, start.planning_scene.world
        if played is not None:
            contacts = (replace(one, place=None).placed_as_in(played) for one in motion.contacts if not one.anchor.load)
            motion, space = replace(motion, frames=played, contacts=tuple(contacts)), with_stiff_arms_brushing(space)
        hit = self.moved.first_collision(space, motion, progress) or first_collision(space, world, motion, progress)
        if hit or played is not None:
            return hit
        hit = first_collision_if_stiff(space, world, motion, progress)
        return hit or self.moved.first_mover_hit(self.part.swept_points, f"part '{self.part.name}'", world, space.size)


def performed(
    lead_in: LeadIn, world: World, part: Part, track: StanceTrack, pause: float | None, progress: Progress
) -> tuple[Operation | Collision, bool]:
    """Return the verified operation on a track, or the fault that no way of the arms avoids.

    The second result tells whether that fault comes only as the hand lets go, or later.
    `world` has the part in it. With a `pause`, the character walks on afterwards, as in `schedule_of`.
    """
    start = lead_in.start
    scene, walker, model = start.planning_scene, start.walker, TrunkModel(start.walker.measures)
    beat, schedule = seconds_per_beat(walker) / scene.interval, schedule_of(track, part, walker, scene.interval, pause)
    targets = rotations.transform(part.articulation.moves_to(track.openings), track.handhold.point) - track.points
    depths = model.reaching(rotations.rotate(body_axes(track.yaws), targets), track.side)[0].sinks
    first, last = np.sqrt(depths[[0, -1]] / walker.measures.leg / DEEPEST_CROUCH).clip(max=1)
    reach, lag = (round(beat * float(np.interp(first, (0, 1), span))) for span in (REACH_TIMES, GRASP_LAGS))
    footprints, grasp = lead_in.followed_by(schedule, max(lead_in.footprints.lands[-1] + lag, reach), reach, progress)
    release, rest = grasp + schedule.release, grasp + schedule.rest
    done = max(release + round(beat * float(np.interp(last, (0, 1), RETURN_TIMES))), rest)
    phases = Phases(int(grasp - reach), int(grasp), int(release), int(rest), int(done))

    ending = WalkEnding()
    settling = max((done + 1 - footprints.lands[-1]) * scene.interval / walker.time_scale, ending.settling_time)
    ending = replace(ending, settling_time=float(settling))
    gait = Gait(
        scene.world.static.tree, walker, start.initial_stance, footprints, False, scene.interval, progress, None, ending
    )
    frames = avoid_obstacles(gait, start.space, progress)
    if strain := first_leg_strain(gait, frames):
        return strain, strain.time / scene.interval > release
    openings = schedule.openings[(np.arange(gait.keys) - grasp).clip(0, len(schedule.openings) - 1)]
    moved, travel = MovedScenery.of(world, part.names, part.articulation.moves_to(openings)), gait.travel()
    work = UpperBodyWork(
        model,
        part,
        track.handhold,
        track.side,
        frames,
        travel,
        openings,
        phases,
        gait.tree,
        beat,
        bool(len(track.onward)),
    )
    stands = np.column_stack([foot.weights > 0 for foot in gait.pelvis.feet])
    skeleton = scene.body.skeleton
    hand = skeleton.index[f"hand.{track.side}"]
    arms = {
        side == track.side: with_descendants(
            np.arange(len(skeleton.names)) == skeleton.index[f"upper_arm.{side}"], skeleton.parents
        )
        for side in SIDES
    }
    ways, tucks, kept = list(ARM_WAYS), list(TUCKS), list[Tuck]()
    while True:
        progress.tick()
        poses, hands = work.poses(ways[0], kept)
        hold = Contact(hand, phases.grasp, phases.release, Anchor(name=part.name), hands)
        contacts = *footfalls(poses, stands), hold, *scene.body.holds
        motion = Motion(poses, skeleton.parents, scene.interval, contacts)
        operation = Operation(lead_in, part, track.side, motion, travel, footprints, openings, phases, moved)
        if (hit := _strain(operation, walker.time_scale) or operation.fault(progress)) is None:
            return operation, False
        if arms[True][hit.joint] and len(ways) > 1:
            ways.pop(0)
        elif arms[False][hit.joint] and tucks:
            key = hit.time / scene.interval
            kept = [*(one for one in kept if abs(one.key - key) > beat), Tuck(key, *tucks.pop(0))]
        else:
            return hit, hit.time / scene.interval > release - 0.3 * beat


def _strain(operation: Operation, time_scale: float) -> Collision | None:
    """Return the first key on which a joint of the upper body moves more sharply than a person's does."""
    motion, body = operation.motion, operation.lead_in.start.planning_scene.body
    frames = motion.frames[:, UPPER_BODY:]
    spins = length(rotations.to_vector(rotations.transposed(frames[:-1, ..., :3]) @ frames[1:, ..., :3]))
    haste = max(operation.lead_in.start.walker.manner.haste, 1)
    is_sharp = accelerations(frames[..., 3], motion.interval, time_scale) > MAX_WALKING_ACCELERATION * haste
    is_sharp[1:] |= spins > STRIDING.angular_speed * motion.interval * haste / min(time_scale, 1)
    is_sharp &= body.skeleton.without_digits[UPPER_BODY:] == np.arange(UPPER_BODY, len(motion.parents))
    for key, joint in (np.argwhere(is_sharp)[:1] + (0, UPPER_BODY)).tolist():
        part, where = body.part(joint, np.zeros(3)), motion.frames[key, joint, :, 3]
        return JointStrain(key * motion.interval, joint, part, None, 0.0, where, "would have to move too sharply")
    return None
