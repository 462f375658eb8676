"""The sidebar's choices, the tooltips, the menus and the overlays."""

import inspect

import bpy
import judge
import numpy as np
import pytest
import scenes
from scenes import OPEN

from waypose import api, operators, ui
from waypose.addon import notes
from waypose.addon.sidebar import chosen_objects
from waypose.ui import figures, menus

pytestmark = pytest.mark.blender_data


def test_the_sidebar_takes_the_selection_unless_told_otherwise(figure):
    context, other, thing = bpy.context, api.add_mannequin((3, 0, 0)), scenes.add("Thing")
    assert chosen_objects.character(context) is None
    judge.skins(other)[0].select_set(True)
    assert (chosen_objects.character(context), chosen_objects.target(context, other)) == (other, None)
    thing.select_set(True)
    assert chosen_objects.target(context, other) == thing
    bpy.ops.waypose.add_target()
    context.scene.waypose.character = figure
    assert (chosen_objects.character(context), chosen_objects.target(context, figure).name) == (figure, "Target")


def test_everything_has_a_tooltip_and_a_menu_entry():
    listed = {f"waypose.{name}" for section in menus.SECTIONS for name in section} | {"waypose.add_mannequin"}
    assert listed == {cls.bl_idname for cls in operators.CLASSES if "INTERNAL" not in cls.bl_options}
    for cls in operators.CLASSES:
        kind = getattr(bpy.ops.waypose, cls.bl_idname.partition(".")[2]).get_rna_type()
        assert kind.description and all(item.description for item in kind.properties)
    assert all(cls.is_registered for cls in ui.CLASSES)
    assert all(inspect.getdoc(getattr(api, name)) for name in api.__all__)


def test_the_overlay_follows_the_pose_and_shows_a_stuck_character(figure):
    take = api.reach(figure, OPEN)
    scenes.box("Crate", (-0.4, -0.4, 0.8), (0.4, 0, 1.1))
    bpy.ops.waypose.capture()
    view = notes.current.view
    assert len(figures.obstacle_edges(view)) == 6 * 14 and len(figures.limit_cones(view, figure))
    for frame, near in ((1, False), (take.frame_end, True)):
        judge.go(frame)
        assert (np.linalg.norm(figures.sphere_rings(view, figure) - OPEN, axis=1).min() < 0.01) == near
    scenes.new_file()
    assert notes.current.view is None
