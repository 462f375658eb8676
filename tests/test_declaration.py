"""The API, the step, the operators, the skills' modules and the manual all agree with the declarations."""

import inspect
import json
import re
import zlib
from dataclasses import fields
from importlib import import_module
from pathlib import Path

import bpy
import pytest
import scenes

from waypose import api
from waypose.addon.stored import settings, shot_properties
from waypose.planners.body.style import PRESETS
from waypose.planners.clips.choices import SEARCHES
from waypose.planners.rigid.choices import MOTIONS, STEERINGS
from waypose.shots import files, skills
from waypose.shots.edits import EDITS
from waypose.shots.option_types import Choice
from waypose.shots.options import STYLE
from waypose.shots.skills import SKILLS
from waypose.shots.traits import Performer, Skill

MANUAL = Path(__file__).resolve().parents[1] / "docs/skills.md"
PLANNED = [skill for skill in SKILLS.values() if not skill.is_only_a_step]
REQUESTS = [*PLANNED, *EDITS]
pytestmark = pytest.mark.blender_data


def kind(request):
    return request.kind


@pytest.mark.parametrize("declared", REQUESTS, ids=kind)
def test_the_function_has_the_declared_options_with_their_defaults(declared):
    function = getattr(api, declared.kind)
    assert declared.kind in api.__all__
    _, *parameters = inspect.signature(function).parameters.values()
    options = {one.parameter or one.name: one for one in declared.declared() if one is not skills.PARTNERS}
    assert {parameter.name for parameter in parameters} == set(options)
    for parameter in parameters:
        option = options[parameter.name]
        if parameter.default is parameter.empty:
            assert option in declared.needs()
        else:
            assert option.checked(parameter.default) == option.default, parameter.name
        assert f"{option.name}={parameter.name}" in inspect.getsource(function), "it is passed on"


@pytest.mark.parametrize("declared", [*SKILLS.values(), *EDITS], ids=kind)
def test_a_declaration_is_complete(declared):
    assert declared.tip() and not declared.tip().startswith(declared.__name__ + "(")
    for item in fields(declared):
        if option := item.metadata.get("option"):
            assert item.name == option.name and option.label and option.tip
            assert option.checked(option.default) == option.default
            is_explained = option.unset or option in declared.needs() or not option.in_steps
            assert option.default is not None or is_explained, f"Say with `unset=` what no `{option.name}` means."
    for name in getattr(declared, "panel", ()):
        assert name in settings.BINDINGS, f"Its panel shows `{name}`, so that needs `source=Source.SCENE`."


@pytest.mark.parametrize("name", ["kind", "title", "panel"])
def test_an_option_cannot_take_the_name_of_a_trait(name):
    with pytest.raises(TypeError, match="parameter="):
        type("Wave", (Skill,), {"__annotations__": {name: str}, name: STYLE.optional()})


@pytest.mark.parametrize("skill", PLANNED, ids=kind)
def test_a_skill_has_a_module_that_plans_its_options(skill):
    module = import_module(f"waypose.addon.skills.{skill.kind}")
    for plan in (module.plan, *([module.plan_for_object] if skill.performer is Performer.EITHER else ())):
        assert inspect.signature(plan).parameters["options"].annotation is skill


@pytest.mark.parametrize("declared", REQUESTS, ids=kind)
def test_the_operator_has_the_declared_label_tip_and_defaults(declared):
    operator = getattr(bpy.ops.waypose, declared.kind).get_rna_type()
    assert (operator.name, operator.description) == (declared.title, declared.tip())
    for option in declared.declared():
        if isinstance(option.default, bool | str) and option is not skills.CLIPS:
            assert operator.properties[option.name].default == option.default


def test_the_choices_are_those_that_the_planners_have():
    for option, names in (
        (STYLE, PRESETS),
        (skills.SEARCH, SEARCHES),
        (skills.MOTION, MOTIONS),
        (skills.STEERING, STEERINGS),
    ):
        assert option.type.names == tuple(names)


EVERY_OPTION = {
    "walk": {
        "target": (1.5, 2.25, 0.0),
        "via": ("Can", (0.1, 0.2, 0.3)),
        "speed": 1.1,
        "facing": "Can",
        "clips": ("Stroll",),
    }
    | {"tagged": (("sneak", 3, 9), ("jog", 20, 30)), "search": "hubs", "style": api.Style(pace=0.9), "arrive": 70}
    | {"travel": "hips", "planner": "sbl", "frame": 4, "seed": 7, "exclude": ("Floor",), "name": "Go", "locked": True},
    "reach": {"target": "Can", "hand": "L", "align": True, "approach": False, "style": "tired"},
    "pick_up": {"prop": "Can", "grip": "Floor", "destination": (0.0, 1.0, 0.7)},
    "carry_together": {"prop": "Can", "target": "Floor", "partners": ("Other",)},
    "wait": {"seconds": 2.3},
    "wait_for": {"character": "Other", "step": "Go"},
    "play_clip": {"clip": "Stroll", "mirror": True},
    "move": {"target": "Floor", "motion": "car", "max_speed": 2.2, "max_acceleration": 0.7, "turn_radius": 3.1}
    | {"forward": "-X", "wheels": ("Floor",), "face_ahead": False, "bank": True, "steering": "controls"},
}


@pytest.mark.parametrize("name", EVERY_OPTION)
def test_a_step_comes_back_whole_from_the_scene_and_from_a_shot_file(figure, name):
    can, api.add_mannequin((3, 0, 0)).name = scenes.add("Can"), "Other"
    step = api.Step(name, **EVERY_OPTION[name])
    assert step.options() == EVERY_OPTION[name]
    api.add_step(performer := can if name == "move" else figure, step)
    assert api.steps(performer) == [step]
    document = json.loads(json.dumps(files.to_document(files.ShotFile({"Ada": (step,)}))))
    assert files.from_document(document).characters == {"Ada": (step,)}


def test_what_files_keep_by_position_stays_in_its_place():
    """Blender stores a choice as its index, and a take has a checksum of a step's options in their order."""
    kinds = "walk reach look_at pick_up put_down carry_together help_carry wait wait_for relax play_clip move own_keys"
    assert " ".join(SKILLS).startswith(kinds)
    released = [item.name for item in fields(api.Step)][:38]
    assert zlib.crc32(" ".join(released).encode()) == 4067697417
    assert set(released[1:]) == {option for options in EVERY_OPTION.values() for option in options}
    choices = {
        "hand": "auto L R both",
        "travel": "auto root hips object",
        "planner": "auto rrt rrt_connect sbl prm attractors",
        "search": "auto graph hubs cuts behaviours",
        "motion": "free slide drone car",
        "forward": "auto -Y Y -X X -Z Z",
        "steering": "auto closed_form controls primitives",
        "style": "neutral happy tired brisk cautious custom",
    }
    stored = shot_properties.CLASSES[1].bl_rna.properties
    for name, items in choices.items():
        assert " ".join(stored[name].enum_items.keys()).startswith(items)


@pytest.mark.parametrize(
    ("option", "given", "meant"),
    [
        ("hand", "left", "L"),
        ("hand", "Right", "R"),
        ("style", "TIRED", "tired"),
        ("planner", "RRT-Connect", "rrt_connect"),
    ],
)
def test_a_request_and_a_step_take_the_same_spellings(option, given, meant):
    assert (
        getattr(skills.Reach(**{option: given}), option)
        == getattr(api.Step("reach", **{option: given}), option)
        == meant
    )


def test_the_function_takes_a_hand_as_a_step_does(figure):
    left = api.reach(figure, (0.2, -0.4, 1.2), hand="left")
    assert left.frame_end == api.reach(figure, (0.2, -0.4, 1.2), hand="L", frame=1).frame_end


@pytest.mark.parametrize("skill", PLANNED, ids=kind)
def test_a_request_and_a_step_refuse_the_same_nonsense(skill):
    for option in skill.declared():
        if option.in_steps and option not in (skills.CLIP, skills.CLIPS):  # only the scene can tell what is no clip
            for make in (skill, lambda **options: api.Step(skill.kind, **options)):
                with pytest.raises(api.PlanError, match=f"{option.name}|{option.parameter or option.name}"):
                    make(**{option.name: {"no": "value"}})


def default_in_words(option, declared):
    if option in declared.needs():
        return "Needed"
    if option.default is None or option.default in ((), "") or isinstance(option.default, tuple):
        return option.unset[:1].upper() + option.unset[1:] or ("All" if option.default else "None")
    words = f"`{option.default}`" if isinstance(option.type, Choice) else str(option.default).capitalize()
    in_steps = (option.in_a_step or option).default
    return words if in_steps == option.default else f"{words}, and {str(in_steps).lower()} in a step"


def table_of(options, declared):
    rows = ["| Option | Label | Values | Default | Meaning |", "|---|---|---|---|---|"]
    for option in options:
        name = f"`{option.name}`" + (f" (`{option.parameter}` in the function)" if option.parameter else "")
        scope = "" if option.in_steps else ". Not in a step" if option.in_operators else ". Only in the function"
        cells = name, option.label, option.type.in_words(), default_in_words(option, declared), option.tip + scope
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows) if options else ""


def tables():
    """Return the table that the manual must have under each heading."""
    shared = Skill.step_options() + tuple(option for option in Skill.declared() if not option.in_steps)
    found = {"Options of every skill": table_of(shared, Skill)}
    for declared in (*SKILLS.values(), *EDITS):
        own = [option for option in declared.declared() if option not in shared]
        found[declared.title] = table_of(own, declared)
    return found


@pytest.mark.parametrize("heading", tables())
def test_the_manual_has_the_declared_options(heading):
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", MANUAL.read_text(encoding="utf-8"), re.M | re.S)
    written = section and "\n".join(line for line in section[1].splitlines() if line.startswith("|"))
    assert written == tables()[heading], f"Under '{heading}', docs/skills.md must have:\n\n{tables()[heading]}\n"
