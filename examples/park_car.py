"""Park a car between two others, with wheels that steer and roll: python3 tools/dev.py python examples/park_car.py"""

import bpy

from waypose import api


def box(name: str, size: tuple[float, float, float], location: tuple[float, float, float]) -> bpy.types.Object:
    bpy.ops.mesh.primitive_cube_add(size=1, location=location, scale=size)
    bpy.context.object.name = name
    return bpy.context.object


bpy.ops.wm.read_factory_settings(use_empty=True)
box("Road", (20, 40, 0.2), (0, -7, -0.1))
box("Kerb", (0.3, 40, 0.15), (-4, -7, 0.075))
for y in (-1.5, -12.5):
    box("Parked", (1.8, 4.2, 1.3), (-2.7, y, 0.65))
car, wheels = box("Car", (1.7, 4.2, 1), (0, 0, 0.8)), []
for x, y in ((-0.85, -1.3), (0.85, -1.3), (-0.85, 1.3), (0.85, 1.3)):
    bpy.ops.mesh.primitive_cylinder_add(
        vertices=16, radius=0.33, depth=0.2, location=(x, y, -0.47), rotation=(0, 1.5708, 0)
    )
    wheels.append(bpy.context.object)
    wheels[-1].parent = car
bpy.ops.object.empty_add(location=(-2.7, -7, 0))

take = api.move(car, bpy.context.object, motion="car", wheels=wheels, turn_radius=4)
print(f"Parked on frame {take.frame_end}.")
