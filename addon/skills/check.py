"""Check: list what is wrong with a character's animation, and work out the forces in it. Nothing is changed."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from ...planners.editing.dynamics_check import DynamicsCheck
from ...planners.editing.footfalls import soles_of
from ...planners.editing.inspection import inspect
from ...planners.editing.motion_in_scene import BALANCE, MotionInScene
from ...planners.geometry import rotations
from ...shots.option_types import Thing
from .. import jobs
from ..animation import timeline
from ..results import Dynamics, Finding
from ..scene.capture import selection_for
from ..scene.carried_mass import carried_inertia
from ..stored import lookup
from .captured_range import CapturedRange, frame_range


def check(
    character: Thing, first: int, last: int, obstacles: Thing | None = None, exclude: Iterable[Thing] = ()
) -> jobs.Request[list[Finding]]:
    """Return the findings over some frames, in the order of time."""
    played, motion = yield from _with_masses(character, first, last, obstacles, exclude)
    return played.findings((yield partial(inspect, motion)))


def dynamics(
    character: Thing, first: int, last: int, obstacles: Thing | None = None, exclude: Iterable[Thing] = ()
) -> jobs.Request[Dynamics]:
    """Return the forces that some frames would take."""
    played, motion = yield from _with_masses(character, first, last, obstacles, exclude)
    return (yield from _dynamics(played, motion))


def check_with_balance(character: Thing, first: int, last: int) -> jobs.Request[tuple[list[Finding], Dynamics | None]]:
    """Return the findings, and from the same capture the dynamics if one of the findings is about the balance."""
    played, motion = yield from _with_masses(character, first, last, None, ())
    found = played.findings((yield partial(inspect, motion)))
    is_off_balance = any(finding.kind == BALANCE for finding in found)
    return found, (yield from _dynamics(played, motion)) if is_off_balance else None


def _dynamics(played: CapturedRange, motion: MotionInScene) -> jobs.Request[Dynamics]:
    forces, rig = DynamicsCheck(motion, (yield lambda _: soles_of(motion))), played.rig
    torques = rotations.rotate(
        rotations.nearest_rotation(rotations.affine_inverse(rig.to_plan)), (yield lambda _: forces.torques)
    )
    # The root has no joint, and where two joints are read from one bone the first is its own.
    bones = {rig.names[bone]: joint for joint, bone in list(enumerate(rig.source_bones[: torques.shape[1]]))[::-1]}
    return Dynamics(
        range(played.first, played.first + len(motion.frames)),
        np.array(forces.wrenches.masses),
        rig.to_world(forces.wrenches.centres),
        rig.to_world(forces.points),
        rig.to_world(forces.outlines),
        {bone: torques[:, joint] for bone, joint in reversed(bones.items()) if joint},
    )


def _with_masses(
    character: Thing, first: int, last: int, obstacles: Thing | None, exclude: Iterable[Thing]
) -> jobs.Request[tuple[CapturedRange, MotionInScene]]:
    """Capture some frames, with the mass of all that the character carries over them."""
    armature = lookup.character(character)
    played = CapturedRange.of(armature, selection_for(armature, obstacles, exclude), *frame_range(first, last))
    yield jobs.load_kernels
    with timeline.visiting(played.first, armature):
        burden = carried_inertia(armature, played.rig, played.first, played.frames)
    return played, replace((yield played.in_scene), burden=burden)
