"""The plan of a new motion for one or more characters, and how it is written."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.body.body import Body
from .. import jobs
from ..animation import timeline
from ..keying import travel, writer
from ..keying.keyed_bones import KeyedBones
from ..keying.keys import BonePoses
from ..keying.transaction import transaction
from ..results import Finding, Footprint, Played, Take
from ..scene import learned
from ..scene.capture import Capture
from ..scene.rig import Rig
from ..stored import footprints
from ..stored.motion_records import MotionRecord, Rows
from .context import RequestContext, in_world_terms
from .plans import Plan

Verify: TypeAlias = Callable[[Floats], None]
"""Refuses (keys, joints, 3, 4) frames that collide. A control rig plays a plan a little differently, so it is asked."""


@dataclass(frozen=True, eq=False)
class PlannedMotion:
    """One character's part of a plan, from its context's start on."""

    context: RequestContext
    poses: BonePoses
    records: list[MotionRecord]
    verify: Verify
    learned: learned.Packed  # what its roadmap or its attractors have gained

    @classmethod
    def of(
        cls, context: RequestContext, poses: BonePoses, records: list[MotionRecord], verify: Verify
    ) -> jobs.Request["PlannedMotion"]:
        """Return the motion, with what has been learned in planning it packed for storing."""
        packed = yield partial(learned.pack, context.path_planner, poses.keyed_bones.rig)
        return cls(context, travel.carrying_pinned_bones(context.armature, poses), records, verify, packed)

    @property
    def rig(self) -> Rig:
        return self.poses.keyed_bones.rig

    @property
    def frames(self) -> Floats:
        """The (keys, joints, 3, 4) frames that the body will have, in the planners' space."""
        return self.poses.with_object_travel(self.poses.frames)

    def verify_played(self, played: Floats) -> None:
        """Verify joint frames as the bones play them, which is without any travel that the object has."""
        self.verify(self.poses.with_object_travel(played))


@dataclass(frozen=True, eq=False, kw_only=True)
class CharacterPlan(Plan):
    """New motion that replaces what some characters do from a frame on. Its other fields are those of `Take`."""

    motions: tuple[PlannedMotion, ...]
    events: dict[str, int] = field(default_factory=dict)
    steps: tuple[Footprint, ...] = ()
    clips: tuple[Played, ...] = ()
    unresolved: tuple[Finding, ...] = ()
    grip: int | None = None
    updates_footprints: bool = False  # it follows the footprint objects that are shown, and does not outdate them

    @classmethod
    def of(cls, *motions: PlannedMotion, messages: Iterable[str] = ()) -> "CharacterPlan":
        """Return the plan of some motions that all span the same frames."""
        start = motions[0].context.start
        return cls(start=start, end=start + len(motions[0].poses.frames) - 1, motions=motions, messages=tuple(messages))

    @property
    def performers(self) -> list[Object]:
        return [motion.context.armature for motion in self.motions]

    def insisting(self) -> "CharacterPlan":
        return replace(self, motions=tuple(replace(m, poses=replace(m.poses, insists=True)) for m in self.motions))

    def write(self) -> Take:
        first, messages = self.motions[0].context.start, list[str]()
        with in_world_terms(self.motions[0].rig), timeline.visiting(first, *self.performers) as snapshot:
            with transaction() as changes:
                for motion in self.motions:
                    timeline.go_to(first)
                    armature = motion.context.armature
                    messages += writer.write(
                        armature, motion.poses, first, motion.records, motion.verify_played, changes
                    )
            snapshot.release(*self.performers)
        for motion in self.motions:
            learned.store(motion.context.armature, motion.learned)
            if self.updates_footprints:
                footprints.refresh(motion.context.armature, first)
            else:
                footprints.hide_if_replaced(motion.context.armature, first)
        leader, *partners = self.motions
        take = leader.context.take(self.end, leader.rig, *self.messages, *dict.fromkeys(messages))
        for partner in partners:
            take.actions.update(partner.context.take(self.end, partner.rig).actions)
        return replace(
            take,
            frame_start=self.start,
            events=self.events,
            steps=self.steps,
            clips=self.clips,
            unresolved=self.unresolved,
            grip=self.grip,
        )


def poses_of(armature: Object, captured: Capture, frames: Floats) -> BonePoses:
    """Return the poses in which a captured character's bones follow some joint frames."""
    return BonePoses(KeyedBones.of(armature, captured.rig), frames, captured.pose, None, np.zeros(len(frames)))


def travelling_poses(
    context: RequestContext, captured: Capture, frames: Floats, path: Floats, carrier: str
) -> tuple[BonePoses, str]:
    """Return poses that travel along (keys, 3, 4) frames on the ground, and the `travel` that "auto" came to."""
    poses = poses_of(context.armature, captured, frames)
    carrier = travel.resolved(context.armature, poses.keyed_bones, carrier, context.start)
    return travel.travelling(context.armature, poses, carrier, path), carrier


def hand_paths(rig: Rig, body: Body, frames: Floats, sides: Iterable[str]) -> list[Rows]:
    """Return the paths in the world that the overlay draws for some hands."""
    return [rig.to_world(body.fingertip(frames, side)).round(4).tolist() for side in sides]
