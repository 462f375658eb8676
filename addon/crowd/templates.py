"""The characters of a crowd, read once each, and the keying of their copies."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...planners.arrays import Floats
from ...planners.clips.walk import ClipSelection
from ...planners.crowd.characters import CrowdCharacter
from ...planners.crowd.cycles import WalkCycles
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.geometry.world import Scenery, World
from .. import jobs
from ..animation import timeline
from ..clips.clip_options import ClipOptions
from ..keying import travel, writer
from ..keying.keys import BonePoses, KeyedBones
from ..scene import gear
from ..scene.capture import Capture
from ..scene.rig import Humanoid, Rig, read_pose, read_rig
from ..skills.walk_plan import bends_toes
from ..stored import settings
from ..stored.motion_records import MotionRecord
from . import copies


@dataclass(frozen=True, eq=False)
class CharacterTemplate:
    """A copy of the user's character that is in no scene, and is removed with the request."""

    name: str
    armature: Any
    parts: list[Any]
    rig: Rig
    pose: Floats
    extra: CrowdCharacter
    casting: ClipSelection | None
    cycles: dict[int, WalkCycles]  # by style, as they are needed

    def keyed(self, scale: float, frames: Floats, path: Floats, start: int, note: MotionRecord) -> Any:
        """A new armature that plays some poses from a frame on, over (keys, 3, 4) frames on the ground.

        It is in the scene only while it is keyed, so that Blender does not evaluate every agent for each next one.
        """
        resized = (
            rotations.to_4x4(path[0])
            @ np.diag([scale] * 3 + [1])
            @ rotations.affine_inverse(rotations.to_4x4(self.extra.home))
        )
        agent, placement = self.armature.copy(), resized @ self.rig.placement
        figure = Humanoid(self.rig.figure.roles, self.extra.body(scale).skeleton, None)
        rig = replace(self.rig, name=self.name, figure=figure, scale=scale * self.rig.scale, placement=placement)
        with ExitStack() as undoing:
            undoing.callback(copies.remove, [agent])
            agent.matrix_basis = Matrix((rotations.affine_inverse(rig.to_plan) @ placement).tolist())
            bpy.context.scene.collection.objects.link(agent)
            timeline.refresh(start)
            handles = KeyedBones.of(agent, rig)
            on = travel.checked(agent, handles, "auto")
            poses = travel.travelling(
                agent, BonePoses(handles, frames, self.pose, None, np.zeros(len(frames))), on, path
            )
            writer.write(agent, poses, start, [replace(note, travel=on)], lambda _: None)
            bpy.context.scene.collection.objects.unlink(agent)
            undoing.pop_all()
        return agent


def read_model(
    armature: Any, cast: ClipOptions | None, frame: int, clean_up: ExitStack
) -> jobs.Request[tuple[CharacterTemplate, list[str]]]:
    """And what the user should be told of its clips."""
    copy, parts = copies.stripped(armature)
    clean_up.callback(copies.remove, [copy, *parts])
    objects = bpy.context.scene.collection.objects
    for obj in (copy, *parts):
        objects.link(obj)
    try:
        rig = read_rig(copy)
        gear.copy_fists(armature, copy, rig)
        pose = read_pose(copy)
        if not np.allclose(rig.to_plan[:3, :3], timeline.unit() * np.eye(3), atol=1e-3 * timeline.unit()):
            raise PlanError("unsupported_rig", f"'{copy.name}' is mirrored or scaled unevenly. Apply its scale first.")
        copies.hang_on_bone(copy, parts, rig.figure.roles["hips"])
        world = World(Scenery([]), interval=timeline.interval())
        captured = Capture(rig, settings.joint_limits(copy), pose, None, True, world, world.interval)
        toes = bends_toes(copy, rig)
        extra = yield partial(CrowdCharacter.of, (yield captured.planning_scene), toes)
        casting, told = (yield from cast.selection(copy, frame)) if cast else (None, [])
    except PlanError as refusal:
        if refusal.status == "start_blocked":  # it stands alone on a level floor here, so the fault is its own
            cause = str(refusal).split(". ")[0]
            text = f"'{armature.name}' cannot stand on level ground in its rest pose. {cause}."
            raise PlanError("unsupported_rig", f"{text} Remove or hide what reaches below its soles.") from None
        raise PlanError(refusal.status, str(refusal).replace(f"'{copy.name}'", f"'{armature.name}'")) from None
    finally:
        for obj in (copy, *parts):
            objects.unlink(obj)
    return CharacterTemplate(armature.name, copy, parts, rig, pose, extra, casting, {}), told
