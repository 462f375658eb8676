"""Tell which objects may change with time, and work out where simply keyed ones will be."""

from functools import cache
from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats
from . import curves, transforms
from .timeline import TRANSFORM

SIMULATED = {"BUILD", "CLOTH", "DYNAMIC_PAINT", "EXPLODE", "FLUID", "MESH_CACHE", "MESH_SEQUENCE_CACHE", "OCEAN"}
SIMULATED |= {"PARTICLE_INSTANCE", "PARTICLE_SYSTEM", "SOFT_BODY", "WAVE"}
TIMED_NODES = ("GeometryNodeInputSceneTime", "GeometryNodeSimulationOutput", "GeometryNodeBake")
_FOLLOWED = (bpy.types.Object, bpy.types.Collection, bpy.types.NodeTree, bpy.types.Texture)


def is_animated(data: Any) -> bool:
    animation = getattr(data, "animation_data", None)
    return bool(animation and (animation.drivers or curves.active_curves(data) or curves.playing_strips(data)))


def _simply_parented(obj: Any) -> bool:
    return bool(obj.parent_type == "OBJECT" and obj.parent.type != "CURVE")


@cache
def _pointer_names(kind: Any) -> list[str]:
    return [p.identifier for p in kind.properties if p.type == "POINTER" and p.identifier != "rna_type"]


class AnimationDetector:
    """Follows what each object depends on. It errs toward "may change"; sampling then shows whether it does."""

    def __init__(self) -> None:
        self._known: dict[Any, bool] = {}
        self._uses: dict[Any, list[Any]] | None = None

    def may_change(self, data: Any) -> bool:
        if data not in self._known:
            self._known[data] = False  # ends a cycle
            self._known[data] = self.changes_by_itself(data) or self._parent_may_change(data)
        return self._known[data]

    def changes_by_itself(self, data: Any) -> bool:
        return is_animated(data) or self._driven(data)

    def may_deform(self, obj: Any) -> bool:
        """Whether its shape may change, wherever it is."""
        used = (other for modifier in obj.modifiers for other in self._used_by(obj, modifier))
        is_keyed = is_animated(obj.data) or is_animated(getattr(obj.data, "shape_keys", None))
        is_keyed |= any(curve.data_path.startswith("modifiers") for curve in curves.all_curves(obj))
        return is_keyed or any(m.type in SIMULATED for m in obj.modifiers) or any(map(self.may_change, used))

    def may_be_moved(self, obj: Any) -> bool:
        """Whether its place may change, whatever its shape does."""
        animation = obj.animation_data
        playing = curves.all_curves(obj)
        playing += animation.drivers if animation else []
        own = obj.constraints or obj.rigid_body or any(c.data_path.removeprefix("delta_") in TRANSFORM for c in playing)
        if own or obj.parent is None:
            return bool(own)
        return self.may_be_moved(obj.parent) if _simply_parented(obj) else self.may_change(obj.parent)

    def is_simply_placed(self, obj: Any) -> bool:
        """Whether nothing moves it but plain keys on it and on its parents."""
        if not self.may_be_moved(obj):
            return True
        animation = obj.animation_data
        mixed = animation and (animation.drivers or curves.playing_strips(obj) or animation.action_influence < 1)
        deltas = any((*obj.delta_location, *obj.delta_rotation_euler, *obj.delta_rotation_quaternion[1:]))
        deltas |= tuple(obj.delta_scale) != (1, 1, 1) or any(
            c.data_path.startswith("delta_") for c in curves.active_curves(obj)
        )
        if mixed or deltas or obj.constraints or obj.rigid_body:
            return False
        return obj.parent is None or (_simply_parented(obj) and self.is_simply_placed(obj.parent))

    def is_simply_keyed(self, obj: Any) -> bool:
        """Whether it is simply placed, and keeps its shape and stays visible."""
        animation = obj.animation_data
        other = animation and (animation.drivers or curves.playing_strips(obj))
        other = other or any(curve.data_path not in TRANSFORM for curve in curves.active_curves(obj))
        other = other or any(self._used_by(obj, modifier) for modifier in obj.modifiers)
        return not other and not self._driven(obj) and self.is_simply_placed(obj)

    def last_frame(self, obj: Any) -> float:
        """After which nothing changes, for an object that only its own keys and those of its parents move."""
        own = (curves.last_frame(curve) for curve in curves.active_curves(obj) if curves.is_live(curve))
        return max([*own, self.last_frame(obj.parent) if obj.parent else -np.inf])

    def path_of(self, obj: Any, frames: Floats) -> Floats:
        """(frames, 4, 4) world matrices of a simply placed object."""
        if not self.may_be_moved(obj):
            return np.tile(np.array(obj.matrix_world, float), (len(frames), 1, 1))
        own = transforms.bases(obj, transforms.live_curves(obj), frames)
        return (
            self.path_of(obj.parent, frames) @ np.array(obj.matrix_parent_inverse, float) @ own if obj.parent else own
        )

    def _parent_may_change(self, data: Any) -> bool:
        return isinstance(data, bpy.types.Object) and data.parent is not None and self.may_change(data.parent)

    def _driven(self, data: Any) -> bool:
        """Whether anything but its own keys and its parent may change it."""
        if isinstance(data, bpy.types.Collection):
            return any(map(self.may_change, data.all_objects))
        if isinstance(data, bpy.types.NodeTree):
            return any(node.bl_idname in TIMED_NODES for node in data.nodes) or any(
                map(self.may_change, self._ids(data))
            )
        if not isinstance(data, bpy.types.Object):
            return False
        obj: Any = data
        bones = obj.pose.bones if obj.pose else ()
        constraints = [*obj.constraints, *(constraint for bone in bones for constraint in bone.constraints)]
        used = [other for part in (*obj.modifiers, *constraints) for other in self._used_by(obj, part)]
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

    def _used_by(self, obj: Any, part: Any) -> list[Any]:
        """What a modifier or a constraint points at."""
        if part.type == "NODES":
            return self._ids(obj)
        links = [part, *getattr(part, "targets", ())]
        pointed = [getattr(link, name) for link in links for name in _pointer_names(link.bl_rna)]
        return [other for other in pointed if isinstance(other, _FOLLOWED) and other != obj]

    def _ids(self, user: Any) -> list[Any]:
        """Node inputs are stored differently in each Blender version, but its map of users knows them all."""
        if self._uses is None:
            self._uses = {}
            for used, users in bpy.data.user_map(key_types={"OBJECT", "COLLECTION", "NODETREE"}).items():
                for other in users:
                    self._uses.setdefault(other, []).append(used)
        return [used for used in self._uses.get(user, []) if used != getattr(user, "parent", None)]
