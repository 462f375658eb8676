"""Where Add Goal puts its outline."""

import bpy
import pytest
import scenes

pytestmark = pytest.mark.blender_data


@pytest.fixture
def cube(blender):
    """A cube of one metre on a floor, with its origin in its middle."""
    scenes.floor()
    return scenes.box("Cube", (-0.5, -0.5, 0), (0.5, 0.5, 1))


def goal_at(obj, cursor, motion="free"):
    obj.waypose.move.motion, bpy.context.scene.cursor.location = motion, cursor
    assert bpy.ops.waypose.add_goal(object=obj.name) == {"FINISHED"}
    scenes.update()
    return obj.waypose.move.goal


@pytest.mark.parametrize("motion", ["free", "drone"])
def test_a_goal_on_the_floor_can_be_moved_to(cube, motion):
    goal = goal_at(cube, (3, 1, 0), motion)
    assert goal.location[:] == pytest.approx((3, 1, 0.5), abs=1e-4)
    assert bpy.ops.waypose.move(object="Cube", target=goal.name, motion=motion) == {"FINISHED"}


def test_a_camera_gets_room_for_its_ball(cube):
    camera = scenes.add("Camera", bpy.data.cameras.new("Camera"), (0, 3, 1.5))
    camera.rotation_euler.x = 1.4
    scenes.update()
    assert goal_at(camera, (3, 3, 1), "drone").location.z == pytest.approx(1)
    goal = goal_at(camera, (3, 3, 0), "drone")
    assert 0.1 < goal.location.z <= 0.15
    assert bpy.ops.waypose.move(object="Camera", target=goal.name, motion="drone") == {"FINISHED"}


@pytest.mark.parametrize("unit", [1, 0.01])
@pytest.mark.parametrize(
    ("cursor", "height"),
    [
        ((3, 1, 2), 2),  # in mid-air
        ((3, 1, 0.2), 0.5),  # too near the floor
        ((3, 1, -0.005), 0.5),  # a little under it
        ((-3, 0, 0.8), 1.3),  # on the table
        ((0, 0, 1), 1),  # on the cube itself, which will have left
        ((0.2, 0, 0), 0.5),  # on the floor under the cube
    ],
)
def test_a_goal_is_lifted_only_out_of_what_it_would_sink_into(cube, cursor, height, unit):
    scenes.box("Table", (-4, -1, 0.7), (-2, 1, 0.8))
    bpy.context.scene.unit_settings.scale_length = unit
    for _ in range(2):  # the first outline is no ground for the second
        assert goal_at(cube, cursor).location.z == pytest.approx(height, abs=1e-4)


def test_the_underside_is_that_of_the_object_as_it_is_turned_and_scaled(cube):
    cube.scale.y, cube.rotation_euler.x = 3, 1.5707963
    scenes.update()
    assert goal_at(cube, (3, 1, 0)).location.z == pytest.approx(1.5, abs=1e-4)
