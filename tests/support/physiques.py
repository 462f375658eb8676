"""The mannequin with other proportions and with things attached, as cartoons and game characters have them."""

import judge
import numpy as np
import scenes
from rigs import editing


def reshape(armature, **factors):
    """Scale parts of the mannequin about their joints by (x, y, z) factors, and stand it on z = 0 again.

    A part is named as its bones are without the side, such as `thigh`. Its factors hold for the toes or fingers on it.
    """
    (skin,) = judge.skins(armature)
    scales, heads, moved = {}, {}, {}
    for bone in armature.data.bones:
        name, parent = bone.name, bone.parent and bone.parent.name
        is_on_an_end = any(above.name.startswith(("foot", "hand")) for above in bone.parent_recursive)
        scales[name] = scales[parent] if is_on_an_end else np.array(factors.get(name.split(".")[0], 1.0))
        heads[name] = np.array(bone.head_local)
        moved[name] = moved[parent] + scales[parent] * (heads[name] - heads[parent]) if parent else heads[name]
    points, weights = judge.vertices_of([skin]), judge.vertex_weights(skin)
    points = sum(
        weights[:, [group.index]] * (moved[group.name] + scales[group.name] * (points - heads[group.name]))
        for group in skin.vertex_groups
    )
    drop = np.array([0, 0, points[:, 2].min()])
    skin.data.vertices.foreach_set("co", (points - drop).ravel())
    skin.data.update()
    with editing(armature) as bones:
        for bone in bones:
            bone.use_connect = False
        for bone in bones:
            head, along = moved[bone.name] - drop, scales[bone.name] * np.array(bone.tail - bone.head)
            bone.head, bone.tail = head, head + along


def skinned(obj, figure, **weights):
    """Skin an object to the figure, with a weight or a column of weights for each bone. `thigh_L` names "thigh.L"."""
    for bone, column in weights.items():
        group = obj.vertex_groups.new(name=bone.replace("_L", ".L").replace("_R", ".R"))
        for vertex, weight in enumerate(np.broadcast_to(column, len(obj.data.vertices))):
            group.add([vertex], float(weight), "REPLACE")
    obj.modifiers.new("Armature", "ARMATURE").object = figure
    scenes.update()
    return obj
