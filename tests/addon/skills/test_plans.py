"""Planning touches nothing, and committing a plan gives the keys that the API's function gives."""

import bpy
import handling
import judge
import pytest
import scenes

from waypose import api
from waypose.addon import jobs
from waypose.addon.sequencing import dispatch
from waypose.addon.skills import plans, repair
from waypose.shots import edits, skills

NEAR, TABLE = (-0.2, -0.4, 1.2), (-0.2, -0.55, 0.78)


def can_on_table(figure):
    scenes.table()
    return handling.can(TABLE)


def holding(figure):
    api.pick_up(figure, can_on_table(figure))


def walking(figure):
    api.walk(figure, (0, -1.5, 0))


def walking_past_a_post(figure):
    walking(figure)
    scenes.box("Post", (0.26, -0.8, 0), (0.36, -0.7, 1.1))


def editing_footprints(figure):
    walking(figure)
    api.edit_footprints(figure, frame=1)[1].location.x += 0.02


def reaching_through_a_ball(figure):
    api.reach(figure, (-0.5, -0.2, 1.5), hand="R", arrive=30)
    scenes.box("Ball", (-0.46, -0.26, 1.08), (-0.38, -0.18, 1.16))


def with_a_clip(figure):
    (actor := api.add_mannequin((4, 0, 0))).name = "Actor"
    api.walk(actor, (4, -1, 0))


def with_a_partner(figure):
    api.add_mannequin((2.4, 0, 0)).name = "Partner"
    scenes.box("Plank", (0.5, -1.35, 0), (1.9, -1.05, 0.3))


def with_a_crate(figure):
    scenes.box("Crate", (2, 0, 0), (2.4, 0.4, 0.4))


CASES = {
    "walk": (None, skills.WalkTo(target=(0, -1, 0))),
    "reach": (None, skills.Reach(target=NEAR)),
    "reach, learning": (None, skills.Reach(target=NEAR, planner="attractors")),
    "reach, after walking": (None, skills.Reach(target=(0, -1.6, 1.2), approach=True)),
    "reach, in passing": (walking, skills.Reach(target=(-0.45, -1, 1.2), layer=True)),
    "look_at": (None, skills.LookAt(target=NEAR, seconds=0.2)),
    "look_at, after turning": (None, skills.LookAt(target=(0, 3, 1.5), seconds=0.2)),
    "pick_up": (can_on_table, skills.PickUp(prop="Can")),
    "put_down": (holding, skills.PutDown(target=TABLE)),
    "carry_together": (with_a_partner, skills.CarryTogether(prop="Plank", target=(1.2, -1.8, 0), partners=["Partner"])),
    "wait": (None, skills.Wait(seconds=0.2)),
    "relax": (lambda figure: api.reach(figure, NEAR), skills.Relax()),
    "play_clip": (with_a_clip, skills.PlayClip(clip="Actor")),
    "move": (with_a_crate, skills.MoveObject(target=(1, 1, 0.2))),
    "update_walk": (editing_footprints, edits.UpdateWalk()),
    "in_between": (reaching_through_a_ball, edits.InBetween(frame_start=1, frame_end=30)),
}


def everything():
    return judge.state(), {obj.name: obj.waypose.attractors for obj in bpy.data.objects}, bpy.context.scene.frame_end


@pytest.mark.parametrize("name", CASES)
def test_a_plan_has_touched_nothing_until_it_is_committed(figure, name):
    prepare, options = CASES[name]
    if prepare:
        prepare(figure)
    performer = bpy.data.objects["Crate"] if name == "move" else figure
    scenes.update()
    before = everything()
    plan = jobs.run(dispatch.plan(performer, options))
    assert everything() == before and plan.performers[0] == performer
    take = jobs.run(plans.commit(plan))
    assert everything() != before and take.frame_start == plan.start
    assert take.frame_end > plan.end if plan.then else take.frame_end == plan.end


def test_a_repair_has_touched_nothing_until_it_is_written(figure):
    walking_past_a_post(figure)
    before = everything()
    plan = jobs.run(repair.plan(figure, edits.Repair(frame_start=1, frame_end=60)))
    assert everything() == before and plan.is_changed.any()
    assert not plan.write()[0].unresolved and everything() != before


def test_a_plan_has_the_frames_that_are_then_played_and_the_keys_of_the_function(figure):
    plan = jobs.run(dispatch.plan(figure, skills.WalkTo(target=(0, -1, 0), travel="object", seed=3)))
    jobs.run(dispatch.plan(figure, skills.Reach(target=NEAR)))  # a plan that is dropped does not disturb it
    take, (motion,) = jobs.run(plans.commit(plan)), plan.motions
    hips = judge.joints(figure, [take.frame_end])["hips"][0]
    assert motion.rig.to_world(motion.frames[-1, 0, :, 3]) == pytest.approx(hips, abs=0.1) and hips[1] < -0.9
    keys = judge.keys(take.action)
    api.clear(figure)
    judge.go(1)
    assert judge.keys(api.walk(figure, (0, -1, 0), travel="object", seed=3).action) == keys


def test_a_later_stage_that_is_refused_takes_the_first_back(figure):
    cart = scenes.box("Cart", (-0.4, -0.4, 0), (0.4, 0.4, 1.5))
    scenes.key_line(cart, {1: (0, -9, 0.75), 600: (0, -9, 0.75), 640: (0, 0, 0.75)})
    judge.go(1)
    plan = jobs.run(dispatch.plan(figure, skills.Wait(seconds=31)))
    assert plan.then and plan.end < 600
    assert "Cart" in str(judge.refusal(jobs.run, plans.commit(plan)))
