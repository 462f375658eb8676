"""Plan without a window, with Waypose installed as an extension.

blender --background --python examples/background_reach.py -- reach.blend
"""

import importlib
import sys
from pathlib import Path

import bpy

# Blender names an extension's package after the repository that it was installed into.
package = next(name for name in bpy.context.preferences.addons.keys() if name.split(".")[-1] == "waypose")  # noqa: SIM118
api = importlib.import_module(package + ".api")

character, target = api.demo_scene()  # or your own: api.reach("Armature", "Door Handle")

first = api.reach(character, target, hand="R")
api.reach(character, "Jar", arrive=first.frame_end + 50)  # a mesh is touched on its surface
last = api.relax(character)
print(f"Keyed frames {first.frame_start} to {last.frame_end} in '{last.action.name}'.")

try:
    api.reach(character, (0, -3, 1))
except api.PlanError as refusal:
    print(f"Refused, as it should be ({refusal.status}): {refusal}")

arguments = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
bpy.ops.wm.save_as_mainfile(filepath=str(Path(arguments[0] if arguments else "reach.blend").resolve()))
