"""The characters of a crowd, each read once into a template, and the keying of a template's copies."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...planners.arrays import Floats
from ...planners.body.style import Style
from ...planners.clips.walk import ClipSelection
from ...planners.crowd.characters import CrowdCharacter, random_style
from ...planners.crowd.cycles import WalkCycles
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.geometry.world import Scenery, World
from .. import jobs
from ..animation import timeline
from ..clips.clip_options import ClipOptions
from ..keying import travel, writer
from ..keying.keyed_bones import KeyedBones
from ..keying.keys import BonePoses
from ..scene import gear
from ..scene.capture import Capture
from ..scene.rig import Humanoid, Rig, read_pose, read_rig
from ..skills.capturing import bends_toes
from ..stored import settings
from ..stored.motion_records import MotionRecord
from . import copies

SCALE_TOLERANCE = 1e-3  # the share by which a character's scale may differ from one axis to another; tuned


@dataclass(frozen=True, eq=False)
class CharacterTemplate:
    """A copy of one of the user's characters, from which agents are copied.

    It is in no scene, and is removed when the request ends.
    """

    name: str  # of the user's armature
    armature: Object  # in its rest pose, with no animation
    parts: list[Object]  # all that the armature wears
    rig: Rig
    pose: Floats  # of the armature's bones, as `read_pose` gives it
    character: CrowdCharacter  # what the planners know of it
    clip_selection: ClipSelection | None  # None if the crowd walks without clips
    cycles: dict[int, WalkCycles]  # by the number of their style; `walk_cycles` adds them when they are needed

    def walk_cycles(self, style_number: int = 0) -> jobs.Request[WalkCycles]:
        """Return the character's cycles in a random style. Style 0 is the neutral one, and the only one with clips."""
        if self.clip_selection:
            style_number = 0
        if style_number not in self.cycles:
            style = random_style(np.random.default_rng(style_number)) if style_number else Style()
            self.cycles[style_number] = yield partial(WalkCycles.of, self.character, style, self.clip_selection)
        return self.cycles[style_number]

    def keyed_copy(self, scale: float, frames: Floats, path: Floats, start: int, *motions: MotionRecord) -> Object:
        """Return a new armature at some scale, which plays (keys, joints, 3, 4) `frames` from the frame `start` on.

        `path` has the (keys, 3, 4) ground frames under those poses. The armature is in the scene only while it is
        keyed, so that Blender does not evaluate every agent again for each next one.
        """
        from_home = rotations.affine_inverse(rotations.to_4x4(self.character.home))
        to_start = rotations.to_4x4(path[0]) @ np.diag([scale, scale, scale, 1]) @ from_home
        placement = to_start @ self.rig.placement
        agent = copies.duplicate(self.armature)
        humanoid = Humanoid(self.rig.humanoid.roles, self.character.body(scale).skeleton, None)
        rig = replace(self.rig, name=self.name, humanoid=humanoid, scale=scale * self.rig.scale, placement=placement)
        with ExitStack() as rollback:
            rollback.callback(copies.remove, [agent])
            agent.matrix_basis = Matrix((rotations.affine_inverse(rig.to_plan) @ placement).tolist())
            bpy.context.scene.collection.objects.link(agent)
            timeline.refresh(start)
            keyed_bones = KeyedBones.of(agent, rig)
            carrier = travel.resolved(agent, keyed_bones, "auto")
            poses = BonePoses(keyed_bones, frames, self.pose, None, np.zeros(len(frames)))
            poses = travel.travelling(agent, poses, carrier, path)
            writer.write(agent, poses, start, [replace(record, travel=carrier) for record in motions], lambda _: None)
            bpy.context.scene.collection.objects.unlink(agent)
            rollback.pop_all()
        return agent


def read_template(
    armature: Object, clips: ClipOptions | None, frame: int, clean_up: ExitStack
) -> jobs.Request[tuple[CharacterTemplate, list[str]]]:
    """Return a character's template for a crowd that starts on a frame, and messages about its clips.

    The template's objects are removed when `clean_up` closes. A refusal names the user's armature, not the copy.
    """
    copy, parts = copies.copy_at_rest(armature)
    clean_up.callback(copies.remove, [copy, *parts])
    scene_objects = bpy.context.scene.collection.objects
    for obj in (copy, *parts):
        scene_objects.link(obj)
    try:
        rig = read_rig(copy)
        gear.copy_fists(armature, copy, rig)
        pose = read_pose(copy)
        if not np.allclose(rig.to_plan[:3, :3], timeline.unit() * np.eye(3), atol=SCALE_TOLERANCE * timeline.unit()):
            raise PlanError("unsupported_rig", f"'{copy.name}' is mirrored or scaled unevenly. Apply its scale first.")
        copies.parent_loose_parts(copy, parts, rig.humanoid.roles["hips"])
        world = World(Scenery([]), interval=timeline.interval())
        captured = Capture(rig, settings.joint_limits(copy), pose, None, True, world, world.interval)
        has_toes = bends_toes(copy, rig)
        planning_scene = yield captured.planning_scene
        character = yield partial(CrowdCharacter.of, planning_scene, has_toes)
        clip_selection, messages = (yield from clips.selection(copy, frame)) if clips else (None, [])
    except PlanError as refusal:
        if refusal.status == "start_blocked":  # it stands alone on a level floor here, so the fault is its own
            cause = str(refusal).split(". ")[0]
            text = f"'{armature.name}' cannot stand on level ground in its rest pose. {cause}."
            raise PlanError("unsupported_rig", f"{text} Remove or hide what reaches below its soles.") from None
        raise PlanError(refusal.status, str(refusal).replace(f"'{copy.name}'", f"'{armature.name}'")) from None
    finally:
        for obj in (copy, *parts):
            scene_objects.unlink(obj)
    return CharacterTemplate(armature.name, copy, parts, rig, pose, character, clip_selection, {}), messages
