"""Walk on clips, with Waypose installed by pip. The built-in gait acts two here: give your own files instead."""

import bpy

from waypose import api

bpy.ops.wm.read_homefile(use_empty=True)
bpy.ops.mesh.primitive_plane_add(size=40)

clips = []
for x, way in ((-15, [(-15, -7, 0)]), (10, [(10, -3, 0), (11.5, -4.2, 0), (15, -4.2, 0)])):
    actor = api.add_mannequin((x, 0, 0))
    api.walk(actor, way[-1], via=way[:-1], style="happy")
    clips.append(api.Clip(actor, name="Ahead" if len(way) == 1 else "Left Turn"))

character = api.add_mannequin()
print("These clips have no", ", no ".join(api.build_clips(character, clips).lacks))

bpy.ops.mesh.primitive_cube_add(size=4, location=(-3, -2, 2))
for part in api.walk(character, (-6, -5, 0), clips=clips).clips:
    print(part.frame_start, part.clip or f"the gait, for {part.reason}", "(mirrored)" * part.is_mirrored)
