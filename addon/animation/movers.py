"""Tell which objects may change with time, and compute where simply keyed ones will be.

An object is *simply placed* if only plain keys on it and on its parents move it, so that its path can be computed
without playing it. It is *simply keyed* if it also keeps its shape and its visibility. Either may have grip
constraints, whose moves are computed from the hands.
"""

from functools import cache
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Constraint, Modifier, Object

from ...planners.arrays import Floats
from ..stored import grips
from . import curves, gripping, transforms
from .timeline import TRANSFORM, has_frame_handlers

# The modifiers and the geometry nodes whose result depends on the frame, even without keys.
SIMULATED = {"BUILD", "CLOTH", "DYNAMIC_PAINT", "EXPLODE", "FLUID", "MESH_CACHE", "MESH_SEQUENCE_CACHE", "OCEAN"}
SIMULATED |= {"PARTICLE_INSTANCE", "PARTICLE_SYSTEM", "SOFT_BODY", "WAVE"}
TIMED_NODES = ("GeometryNodeInputSceneTime", "GeometryNodeSimulationOutput", "GeometryNodeBake")
# The kinds of data-block through which a modifier or a constraint can pick up a change.
_DEPENDENCY_TYPES = (Object, bpy.types.Collection, bpy.types.NodeTree, bpy.types.Texture)


def is_animated(data: ID | None) -> bool:
    """Tell whether a data-block has drivers, curves in its active action, or NLA strips that play."""
    animation = getattr(data, "animation_data", None)
    return bool(animation and (animation.drivers or curves.active_curves(data) or curves.playing_strips(data)))


def _simply_parented(obj: Object) -> bool:
    """Tell whether an object follows just its parent's matrix, and not a bone, a vertex or a curve's path."""
    return bool(obj.parent_type == "OBJECT" and obj.parent.type != "CURVE")


@cache
def _pointer_names(kind: Any) -> list[str]:
    """Return the names of the pointer properties of an RNA type."""
    return [p.identifier for p in kind.properties if p.type == "POINTER" and p.identifier != "rna_type"]


class AnimationDetector:
    """A search through the dependencies of objects for anything that changes with time.

    It errs toward "may change", and sampling then shows whether the object really does. It remembers its answers, so
    make a new one after the scene has been edited.
    """

    def __init__(self) -> None:
        self._may_change: dict[ID, bool] = {}
        self._uses: dict[ID, list[ID]] | None = None

    def may_change(self, data: ID) -> bool:
        """Tell whether anything about a data-block may change with time, by itself or through its parent."""
        if data not in self._may_change:
            self._may_change[data] = False  # ends the search if the dependencies form a cycle
            self._may_change[data] = self.changes_by_itself(data) or self._parent_may_change(data)
        return self._may_change[data]

    def changes_by_itself(self, data: ID) -> bool:
        """Tell whether a data-block may change for any reason other than its parent."""
        return is_animated(data) or self._changes_without_keys(data)

    def may_deform(self, obj: Object) -> bool:
        """Tell whether an object's shape may change, whatever its transform does."""
        used = (other for modifier in obj.modifiers for other in self._targets_of(obj, modifier))
        is_keyed = is_animated(obj.data) or is_animated(getattr(obj.data, "shape_keys", None))
        is_keyed |= any(curve.data_path.startswith("modifiers") for curve in curves.all_curves(obj))
        return is_keyed or any(m.type in SIMULATED for m in obj.modifiers) or any(map(self.may_change, used))

    def may_be_moved(self, obj: Object) -> bool:
        """Tell whether an object's transform in the world may change, whatever its shape does."""
        animation = obj.animation_data
        playing = curves.all_curves(obj)
        playing += animation.drivers if animation else []
        own = obj.constraints or obj.rigid_body or any(c.data_path.removeprefix("delta_") in TRANSFORM for c in playing)
        if own or obj.parent is None:
            return bool(own)
        return self.may_be_moved(obj.parent) if _simply_parented(obj) else self.may_change(obj.parent)

    def is_simply_placed(self, obj: Object) -> bool:
        """Tell whether an object stands still, or is moved only by plain keys on it and on its parents."""
        if not self.may_be_moved(obj):
            return True
        animation = obj.animation_data
        is_blended = animation and (animation.drivers or curves.playing_strips(obj) or animation.action_influence < 1)
        has_deltas = any((*obj.delta_location[:], *obj.delta_rotation_euler[:], *obj.delta_rotation_quaternion[1:]))
        has_deltas |= obj.delta_scale[:] != (1, 1, 1)
        has_deltas |= any(curve.data_path.startswith("delta_") for curve in curves.active_curves(obj))
        if is_blended or has_deltas or grips.other_constraints(obj) or obj.rigid_body:
            return False
        return obj.parent is None or (_simply_parented(obj) and self.is_simply_placed(obj.parent))

    def is_simply_keyed(self, obj: Object) -> bool:
        """Tell whether an object is simply placed, and nothing but its transform changes."""
        animation = obj.animation_data
        if animation and (animation.drivers or curves.playing_strips(obj)):
            return False
        if any(c.data_path not in TRANSFORM and not grips.is_influence(c.data_path) for c in curves.active_curves(obj)):
            return False
        if any(self._targets_of(obj, modifier) for modifier in obj.modifiers):
            return False
        return not self._changes_without_keys(obj) and self.is_simply_placed(obj)

    def is_plain_rig(self, armature: Object) -> bool:
        """Tell whether only the keys of its action move an armature's bones. `fk.is_plain` has the conditions."""
        animation, data = armature.animation_data, armature.data
        render = bpy.context.scene.render
        if animation and (animation.drivers or curves.playing_strips(armature) or animation.action_influence < 1):
            return False
        if animation and (animation.action_blend_type != "REPLACE" or animation.action_extrapolation == "NOTHING"):
            return False
        return bool(
            data.pose_position == "POSE"
            and armature.mode != "EDIT"
            and render.frame_map_old == render.frame_map_new
            and not (is_animated(data) or has_frame_handlers())
            and not any(bone.constraints for bone in armature.pose.bones)
            and all(b.use_inherit_rotation and b.use_local_location and b.inherit_scale == "FULL" for b in data.bones)
            and self.is_simply_placed(armature)
        )

    def last_frame(self, obj: Object) -> float:
        """Return the frame after which a simply placed object stands still. It is minus infinity if it has no keys."""
        own = (curves.last_frame(curve) for curve in curves.active_curves(obj) if curves.is_live(curve))
        leaders = filter(None, (obj.parent, *gripping.last_holders(obj)))
        return max([*own, *map(self.last_frame, leaders)], default=-np.inf)

    def path_of(self, obj: Object, frames: Floats) -> Floats:
        """Return the (frames, 4, 4) world matrices of a simply placed object."""
        if not self.may_be_moved(obj):
            return np.tile(np.array(obj.matrix_world, float), (len(frames), 1, 1))
        own = transforms.bases(obj, transforms.live_curves(obj), frames)
        if obj.parent:
            own = self.path_of(obj.parent, frames) @ np.array(obj.matrix_parent_inverse, float) @ own
        for grip in gripping.acting(obj):
            if (is_held := gripping.is_on(obj, grip, frames)).any():
                hand = self._bone_path(grip.target, grip.subtarget, frames[is_held])
                own[is_held] = hand @ np.array(grip.inverse_matrix, float) @ own[is_held]
        return own

    def depends_on(self, obj: Object, others: list[Object]) -> bool:
        """Tell whether an object follows any of some others, through any chain of parents, constraints and drivers."""
        reached = [obj]
        for own in reached:  # the list grows, so this is a breadth-first search
            owners = (own, *(own.pose.bones if own.pose else ()))
            parts = [*own.modifiers, *(constraint for owner in owners for constraint in owner.constraints)]
            drivers = own.animation_data.drivers if own.animation_data else ()
            used = [
                target.id for curve in drivers for variable in curve.driver.variables for target in variable.targets
            ]
            used += [own.parent, *(other for part in parts for other in self._targets_of(own, part))]
            reached += [other for other in dict.fromkeys(used) if isinstance(other, Object) and other not in reached]
        return any(other in reached for other in others)

    def _bone_path(self, armature: Object, bone: str, frames: Floats) -> Floats:
        """Return a bone's (frames, 4, 4) world matrices. Only a rig that is not plain is played."""
        if self.is_plain_rig(armature):
            return self.path_of(armature, frames) @ transforms.plain_pose_of(armature, bone, frames)
        return gripping.played_path(armature, bone, frames)

    def _parent_may_change(self, data: ID) -> bool:
        return isinstance(data, Object) and data.parent is not None and self.may_change(data.parent)

    def _changes_without_keys(self, data: ID) -> bool:
        """Tell whether anything but its own animation and its parent may change a data-block."""
        if isinstance(data, bpy.types.Collection):
            return any(map(self.may_change, data.all_objects))
        if isinstance(data, bpy.types.NodeTree):
            is_timed = any(node.bl_idname in TIMED_NODES for node in data.nodes)
            return is_timed or any(map(self.may_change, self._ids_used_by(data)))
        if not isinstance(data, Object):
            return False
        obj = data
        bones = obj.pose.bones if obj.pose else ()
        constraints = [
            *grips.other_constraints(obj),
            *(constraint for bone in bones for constraint in bone.constraints),
        ]
        used = [other for part in (*obj.modifiers, *constraints) for other in self._targets_of(obj, part)]
        used += [obj.instance_collection] if obj.instance_collection else []
        used += obj.children if obj.instance_type in ("VERTS", "FACES") else []
        return bool(
            (obj.rigid_body and obj.rigid_body.type == "ACTIVE")
            or is_animated(obj.data)
            or is_animated(getattr(obj.data, "shape_keys", None))
            or any(m.type in SIMULATED for m in obj.modifiers)
            or any(c.type == "TRANSFORM_CACHE" for c in constraints)
            or any(map(self.may_change, used))
        )

    def _targets_of(self, obj: Object, part: Modifier | Constraint) -> list[ID]:
        """Return the data-blocks that one of an object's modifiers or constraints points at."""
        if part.type == "NODES":
            return self._ids_used_by(obj)
        links = [part, *getattr(part, "targets", ())]
        pointed = [getattr(link, name) for link in links for name in _pointer_names(link.bl_rna)]
        return [other for other in pointed if isinstance(other, _DEPENDENCY_TYPES) and other != obj]

    def _ids_used_by(self, user: ID) -> list[ID]:
        """Return the objects, collections and node trees that a data-block uses, apart from its parent.

        Node inputs are stored differently in each Blender version, but its map of users knows them all.
        """
        if self._uses is None:
            self._uses = {}
            for used, users in bpy.data.user_map(key_types={"OBJECT", "COLLECTION", "NODETREE"}).items():
                for other in users:
                    self._uses.setdefault(other, []).append(used)
        return [used for used in self._uses.get(user, []) if used != getattr(user, "parent", None)]
