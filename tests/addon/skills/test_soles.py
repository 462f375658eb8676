"""A character stands on the soles that its skin has, whatever its bones and its object say."""

import judge
import numpy as np
import pytest
import rigs
import scenes
from mathutils import Matrix
from physiques import skinned

from waypose import api
from waypose.addon.scene.capture import capture, selection_for
from waypose.addon.scene.rig import read_rig
from waypose.planners.body.foot import pitched
from waypose.planners.body.stiff_limbs import stiffened
from waypose.planners.body.style import Style
from waypose.planners.locomotion.start import prepare_walk
from waypose.planners.motion.motion import Motion
from waypose.planners.motion.verify import first_collision
from waypose.planners.progress import Progress


def pitch_at_rest(figure, names, degrees):
    """Remodel the mannequin with some bones, and all under them, pitched about their heads. It stays on the floor."""
    (skin,) = judge.skins(figure)
    for bone in (figure.pose.bones[name] for name in names):
        turn = Matrix.Rotation(np.radians(degrees), 4, "X")
        bone.matrix = Matrix.Translation(bone.head) @ turn @ Matrix.Translation(-bone.head) @ bone.matrix
    scenes.update()
    points, posed = judge.vertices_of([skin]), {bone.name: bone.matrix.copy() for bone in figure.pose.bones}
    lift = (0, 0, -points[:, 2].min())
    skin.data.vertices.foreach_set("co", (points + lift).ravel())
    skin.data.update()
    for bone in figure.pose.bones:
        bone.matrix_basis.identity()
    with rigs.editing(figure) as bones:
        for bone in bones:
            bone.use_connect = False
        for bone in bones:
            bone.matrix = Matrix.Translation(lift) @ posed[bone.name]


def sole_of(figure):
    """Return the indices of the vertices that are on the floor."""
    return np.flatnonzero(judge.vertices_of(judge.skins(figure))[:, 2] < 0.003)


def assert_ends_on(figure, sole):
    take = api.walk(figure, (0, -1, 0))
    judge.go(take.frame_end)
    assert np.abs(judge.vertices_of(judge.skins(figure))[sole, 2]).max() < 0.012


def test_a_stooping_body_stands_level_round_a_tilted_armature(figure):
    pitch_at_rest(figure, [read_rig(figure).humanoid.roles["hips"]], 25)
    pitch_at_rest(figure, ["thigh.L", "thigh.R"], -25)
    sole = sole_of(figure)
    rigs.held_in(figure, Matrix.Rotation(np.radians(25), 4, "X"))
    rig = read_rig(figure)
    assert rig.frames(rig.rest)[0, :, 2] == pytest.approx((0, 0, 1), abs=1e-3)
    assert_ends_on(figure, sole)


def test_tipping_a_character_over_does_not_change_its_body(figure):
    upright = read_rig(figure).humanoid
    figure.rotation_euler.x = 0.5
    scenes.update()
    assert read_rig(figure).humanoid is upright


@pytest.mark.parametrize("degrees", [35, -15])
def test_feet_that_are_modelled_pitched_are_set_flat(figure, degrees):
    sole = sole_of(figure)
    pitch_at_rest(figure, ["foot.L", "foot.R"], degrees)
    assert_ends_on(figure, sole)


def test_a_sole_that_half_follows_the_shin_is_not_bent_into_the_floor(figure):
    (skin,) = judge.skins(figure)
    points = judge.vertices_of([skin])
    for side, sign in (("L", 1), ("R", -1)):
        low = np.flatnonzero((points[:, 2] < 0.08) & (sign * points[:, 0] > 0)).tolist()
        skin.vertex_groups[f"shin.{side}"].add(low, 1, "REPLACE")
    scenes.update()
    assert api.bone_map(figure)["foot.L"] == "shin.L"
    for frame in judge.frames(api.walk(figure, (0, -1, 0)))[::2]:
        judge.go(frame)
        assert abs(judge.vertices_of([skin])[:, 2].min()) < 0.012


@pytest.mark.parametrize(
    ("depth", "slope", "is_clear"), [(0.009, 0, True), (0.016, 0, False), (0.009, 30, True), (0.009, 55, False)]
)
def test_a_thick_shin_may_sink_a_little_into_ground_that_is_not_steep(figure, depth, slope, is_clear):
    x, y, _ = figure.pose.bones["foot.L"].head
    skinned(scenes.box("Greave", (x, y - 0.05, 0.1), (x + 0.25, y + 0.2, 0.25)), figure, shin_L=1)
    # The body is moved into a tile, which passes through the greave's outer corner at the back.
    normal = np.array([-np.sin(np.radians(slope)), 0, np.cos(np.radians(slope))])
    across = 0.03 * np.array([(0, 1, 0), np.cross(normal, (0, 1, 0))])
    corners = (x + 0.25, y + 0.2, 0.1) + np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) @ across - 0.02 * normal
    scenes.mesh("Tile", corners, [(0, 1, 2, 3)])
    scene = capture(figure, selection_for(figure, None, ()), 0).planning_scene(Progress())
    space = prepare_walk(scene, Style(), 0, True, Progress()).space
    shin = space.body.skeleton.index["shin.L"]
    assert shin in space.body.thick_shins
    frames = np.array([scene.frames] * 2)
    frames[:, shin, :, 3] -= (0.02 + depth) * normal
    motion = Motion(frames, space.body.skeleton.parents, scene.interval)
    hit = first_collision(space, scene.world, motion, Progress())
    assert (hit and hit.obstacle) == (None if is_clear else "Tile")


def test_a_hand_rises_with_a_body_on_stiff_feet_until_it_nears_its_prop(figure):
    rigs.remove(figure, "foot", "toe")
    scene = capture(figure, selection_for(figure, None, ()), 0).planning_scene(Progress())
    skeleton = scene.body.skeleton
    planned, feet = np.array([scene.frames] * 2), skeleton.named("foot")
    planned[:, feet, :, :3] = planned[:, feet, :, :3] @ pitched(np.array(-0.3))
    planned[1, :, 1, 3] -= 2
    rises = (stiffened(scene.body, planned, ["R"], False, {"R": 1}) - planned)[..., 2, 3]
    assert abs(rises[0, 0]) > 0.005
    assert rises[:, skeleton.index["hand.R"]] == pytest.approx([rises[0, 0], 0], abs=1e-3)
