"""The rest of the product works on a character that sits or lies, and on the chair that it moves."""

import bpy
import furniture
import judge
import numpy as np
import pytest
import scenes
from own_keys import states

from waypose import api
from waypose.addon.stored import holds, records


def key_count(armature):
    return sum(len(curve.keyframe_points) for curve in judge.curves(armature.animation_data.action))


def test_a_shot_with_a_chair_passes_check_is_repeatable_and_is_cleared(figure):
    chair = furniture.chair_at_desk()
    api.add_step(figure, "sit", chair), api.add_step(figure, "stand_up")
    end = api.plan_shot().frame_end
    frames = range(1, end, 15)
    path, poses = furniture.matrices(chair, frames), judge.matrices(figure, frames)
    assert np.ptp(path[:, 1, 3]) > 0.3 and not api.check(figure, 1, end)
    api.plan_shot(everything=True)
    assert np.array_equal(furniture.matrices(chair, frames), path) and np.array_equal(
        judge.matrices(figure, frames), poses
    )
    api.clear(figure)
    assert np.allclose(furniture.matrices(chair, [end]), path[0]) and not records.active(chair)


def test_check_still_finds_a_body_that_is_sunk_into_its_seat(figure):
    chair = furniture.placed(furniture.chair())
    take = api.sit(figure, chair, posture="upright")
    chair.location.z += 0.05
    scenes.update()
    assert any(finding.obstacle == "Chair" for finding in api.check(figure, take.events["seated"] - 9, take.frame_end))


def test_a_chair_stays_where_its_move_is_cut_short(figure):
    chair = furniture.chair_at_desk()
    api.sit(figure, chair)
    hold = holds.of(figure)[0]
    cut = int(hold.grasp + hold.release) // 2
    there = furniture.matrices(chair, [cut])
    take = api.walk(figure, (2, 0, 0), frame=cut)
    assert np.allclose(furniture.matrices(chair, [cut + 5, take.frame_end, 900]), there, atol=1e-4)


def test_a_second_character_waits_for_the_chair_and_follows_its_changes(figure):
    chair, other = furniture.chair_at_desk(), api.add_mannequin((-2, 0, 0))
    api.add_step(figure, "sit", chair), api.add_step(figure, "stand_up"), api.add_step(figure, "walk", (2, 0, 0))
    api.add_step(other, "sit", chair)
    steps = api.plan_shot().steps
    assert states() == {"planned"} and steps[3].events["seated"] > steps[1].frame_end
    api.change_step(figure, 2, style="tired")
    assert api.shot().steps[3].state == "out_of_date"


def test_the_keys_of_lying_down_and_getting_up_are_simplified(figure):
    api.lie_down(figure, furniture.placed(furniture.bed(), -1.8, -np.pi / 2))
    end, before = api.stand_up(figure).frame_end, key_count(figure)
    api.simplify(figure)
    assert key_count(figure) < before / 3 and not api.check(figure, 1, end)


def test_feet_that_are_drawn_over_a_bed_do_not_slide_for_check(figure):
    end = api.lie_down(figure, furniture.placed(furniture.bed(), -1.8, -np.pi / 2)).frame_end
    scenes.key_line(figure, {end: (0, 0, 0), end + 30: (0.2, 0, 0)})
    assert "foot_slide" not in {finding.kind for finding in api.check(figure, end, end + 30)}


def test_a_walk_to_a_seat_may_be_edited_but_for_its_last_footprints(figure):
    figure.location.y = 1.5
    scenes.update()
    end = api.sit(figure, furniture.placed(furniture.chair()), posture="upright").frame_end
    prints = api.edit_footprints(figure, frame=10)
    prints[1].location.x += 0.04
    scenes.update()
    api.update_walk(figure)
    assert (records.motions(figure)[-1].kind, records.next_frame(figure)) == ("sit", end)
    prints[-1].location.x += 0.04
    scenes.update()
    assert "leads to a seat" in str(judge.refusal(api.update_walk, figure))


def test_a_seated_character_stands_up_for_a_clip_that_walks(figure):
    actor = api.add_mannequin((5, 5, 0))
    api.walk(actor, (5, 3.5, 0))
    api.sit(figure, furniture.placed(furniture.chair()), posture="upright")
    api.play_clip(figure, actor)
    assert [motion.kind for motion in records.motions(figure)][-2:] == ["stand_up", "play_clip"]


@pytest.mark.blender_data
def test_the_three_skills_go_through_a_shot_file(figure, tmp_path):
    api.add_step(figure, "sit", furniture.placed(furniture.park_bench()), posture="forward", slot=2, seconds=6)
    api.add_step(figure, "stand_up", arrive=260)
    api.add_step(figure, "lie_down", (0, 1, 0), posture="left")
    steps = api.steps(figure)
    api.export_shot(tmp_path / "shot.toml")
    bpy.context.scene.waypose.shot.cast.clear()
    api.import_shot(tmp_path / "shot.toml")
    assert api.steps(figure) == steps and (steps[0].posture, steps[2].posture) == ("forward", "left")
