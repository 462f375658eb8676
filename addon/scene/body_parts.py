"""Show and correct which parts of a character count as its rigid body, and which give way."""

from bpy.types import Object

from ...planners.body.cloth import gives_way
from ...shots.option_types import Thing
from ..stored import body_marks, lookup, settings
from . import skins
from .rig import read_rig


def mark_body_part(character: Thing, part: Thing, kind: str) -> None:
    """Mark a mesh, a bone or a vertex group of a character. A name is first sought among the bones and the groups."""
    armature, kind = lookup.character(character), lookup.choice(kind, "kind", body_marks.KINDS)
    meshes = _meshes(armature)
    names = {*armature.pose.bones.keys(), *(group.name for mesh in meshes for group in mesh.vertex_groups)}
    if isinstance(part, str) and (part in names or part in body_marks.of(armature)):
        body_marks.mark(_editable(armature), part, kind)
        return
    mesh_names = [mesh.name for mesh in meshes]
    if isinstance(part, str) and part not in mesh_names:
        hint = lookup.hint(part, sorted({*names, *mesh_names}))
        raise lookup.bad(f"'{armature.name}' has no mesh, bone or vertex group named '{part}'.{hint}")
    mesh = lookup.scene_object(part, "body part")
    if mesh not in meshes:
        raise lookup.bad(f"'{mesh.name}' is not a mesh that moves with '{armature.name}'.")
    settings.of(_editable(mesh)).body_part = kind


def reset_body_parts(character: Thing) -> None:
    """Remove the marks of a character's meshes, bones and vertex groups."""
    armature = lookup.character(character)
    settings.of(_editable(armature)).body_parts = ""
    for mesh in _meshes(armature):
        if body_marks.of_mesh(mesh) != body_marks.AUTO:
            settings.of(mesh).property_unset("body_part")


def soft_share(character: Thing) -> float:
    """Return the share of the area of a character's skin that gives way."""
    humanoid = read_rig(lookup.character(character)).humanoid
    if humanoid.skin is None:
        return 0.0
    areas = humanoid.skin.face_areas()
    return float(
        areas[gives_way(humanoid.skeleton, humanoid.skin)[humanoid.skin.faces].any(axis=1)].sum() / areas.sum()
    )


def _meshes(armature: Object) -> list[Object]:
    return [obj for obj in skins.attachments(armature) if obj.type == "MESH"]


def _editable(obj: Object) -> Object:
    """Return an object, or refuse one whose settings would not be saved."""
    if obj.library or (obj.override_library and obj.override_library.is_system_override):
        raise lookup.bad(f"'{obj.name}' is linked and cannot keep a mark. Make an editable library override of it.")
    return obj
