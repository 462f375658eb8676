"""Waypose for scripts. Everything here works without a window, a selection or a timer.

A *character* is an armature, its skinned mesh, or the name of either. A *place* is a point in the world in Blender
units, an object, or its name. A request that cannot be met raises `PlanError`, and changes nothing.

docs/skills.md lists the options of each motion. All take `seed`, `frame`, `obstacles` and `exclude`, and those that
search for a path take `planner`:

- `seed`: the same request with the same seed gives the same keys.
- `frame`: where it starts. By default that is the end of the character's last planned motion, or of the keys
  that you have set after it, or else the current frame. Starting inside planned motion replaces it from there on.
- `planner`: how to search for a way round things. "auto" is the fastest of "rrt", "rrt_connect" and "sbl", which
  learn nothing. "prm" uses the character's roadmap and "attractors" its earlier reaches. Both add to what is stored.
- `obstacles`: a collection, or its name, to avoid instead of everything that is rendered.
- `exclude`: objects, or their names, to ignore.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import bpy

from .addon import jobs, loader
from .addon.clips import clip_list as _clips
from .addon.clips.clip_list import Clip
from .addon.results import (
    Clearance,
    Coverage,
    Crowd,
    Dynamics,
    Finding,
    Flock,
    Footprint,
    MovingPart,
    Played,
    RoadmapSummary,
    Shot,
    SittingPlace,
    StepBar,
    StepState,
    Take,
    Version,
)
from .addon.scene.model import Model
from .addon.shot import bars, editing, exchange, markers, storage, version_list
from .addon.stored import footprints as _footprints
from .addon.stored import holds, intended_contacts, lookup, records, settings
from .addon.stored import roster as _roster
from .planners.body.style import Style
from .planners.errors import PlanError
from .shots import edits, files, skills
from .shots.crowds import CrowdPlan, Flow
from .shots.steps import Step
from .shots.traits import AmongObstacles

__all__ = [
    "Clearance",
    "Clip",
    "Coverage",
    "Crowd",
    "Dynamics",
    "Finding",
    "Flock",
    "Flow",
    "Footprint",
    "Model",
    "MovingPart",
    "PlanError",
    "Played",
    "RoadmapSummary",
    "Shot",
    "SittingPlace",
    "Step",
    "StepBar",
    "StepState",
    "Style",
    "Take",
    "Version",
    "add_clip",
    "add_mannequin",
    "add_step",
    "bone_map",
    "build_clips",
    "build_roadmap",
    "capture",
    "carry_together",
    "change_detail",
    "change_step",
    "check",
    "clear",
    "clear_crowd",
    "clearance",
    "close",
    "compare",
    "crowd",
    "crowds",
    "demo_scene",
    "drag_step",
    "drop_polish",
    "dynamics",
    "edit_footprints",
    "export_shot",
    "export_tracks",
    "find_moving_parts",
    "finish_footprints",
    "flock",
    "forget",
    "forget_moving_parts",
    "holding",
    "house_scene",
    "import_shot",
    "in_between",
    "intended",
    "keep_version",
    "lie_down",
    "listed_clips",
    "lock_agent",
    "look_at",
    "mark_body_part",
    "mark_intended",
    "mark_moving_part",
    "mark_steps",
    "move",
    "move_step",
    "moving_parts",
    "mute_polish",
    "next_grip",
    "open",
    "pick_up",
    "plan_crowds",
    "plan_shot",
    "play_clip",
    "prioritize",
    "push_to_nla",
    "put_down",
    "reach",
    "relax",
    "remove_agent",
    "remove_clip",
    "remove_step",
    "remove_version",
    "rename_version",
    "repair",
    "reroute_agent",
    "reset_body_parts",
    "seats",
    "shot",
    "simplify",
    "sit",
    "soft_share",
    "stand_up",
    "station_scene",
    "step_bars",
    "steps",
    "switch_version",
    "update_crowd",
    "update_walk",
    "versions",
    "wait",
    "walk",
]

Thing: TypeAlias = bpy.types.Object | str
Place: TypeAlias = Thing | Sequence[float]
Source: TypeAlias = Any  # a `Clip`, or what one takes for its source
Obstacles: TypeAlias = bpy.types.Collection | str | None


def bone_map(character: Thing) -> dict[str, str]:
    """Return the bone for each of hips, head, and upper_arm, forearm, hand, thigh, shin and foot with .L or .R.

    Entries that the user has filled in stand, and the rest are found.
    """
    return dict(loader.requests.bone_map(character))


def mark_body_part(character: Thing, part: Thing, kind: str = "soft") -> None:
    """Say that a part of the character is "rigid" or "soft", or leave that to Waypose again with "auto".

    The part is one of its meshes, the name of a vertex group, or the name of a bone, which stands for the bones under
    it too. A rigid part is held clear of the scene, and a soft one gives way.
    """
    loader.requests.mark_body_part(character, part, kind)


def reset_body_parts(character: Thing) -> None:
    """Remove every mark that `mark_body_part` has put on the character."""
    loader.requests.reset_body_parts(character)


def soft_share(character: Thing) -> float:
    """Return the share of the character's skin, by area, that gives way and so may brush the scene."""
    return float(loader.requests.soft_share(character))


def capture(character: Thing, *, obstacles: Obstacles = None, exclude: Iterable[Thing] = ()) -> Model:
    """Return the character's configuration space among the obstacles as they are on the current frame."""
    return jobs.run(loader.requests.model(character, obstacles, exclude))


def reach(
    character: Thing,
    target: Place,
    *,
    hand: str = "auto",
    planner: str = "auto",
    align: bool = False,
    approach: bool = False,
    layer: bool = False,
    style: str | Style = "neutral",
    travel: str = "auto",
    arrive: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    frame: int | None = None,
    obstacles: Obstacles = None,
    exclude: Iterable[Thing] = (),
) -> Take:
    """Touch a target with the whole body's help, keeping both feet planted.

    A point or an empty is touched at that very spot, and a mesh on its nearest reachable surface. `hand` is "L",
    "R", "both", or "auto" for the nearer one that can. `align` turns the hand to match a target object: fingers
    along its -Y, palm facing its -Z. `arrive` is the frame of arrival; without it the pace is a natural one.

    With `approach` it first steps or walks to a good stance, if it needs to, with the `style` and `travel` of `walk`.
    It meets a target that moves, and waits for or dodges an obstacle that does.

    With `layer` the character's animation goes on, and it touches the target in passing, on `events["touch"]`. That
    is the best moment from `frame` on, which by default is then the scene's first.
    """
    options = skills.Reach(
        target=target,
        hand=hand,
        align=align,
        approach=approach,
        layer=layer,
        arrive=arrive,
        style=style,
        travel=travel,
        planner=planner,
        seconds=seconds,
        seed=seed,
        frame=frame,
        obstacles=obstacles,
        exclude=exclude,
    )
    return _perform(character, options)


def sit(
    character: Thing,
    seat: Place,
    *,
    posture: str = "auto",
    slot: int = 0,
    style: str | Style = "neutral",
    travel: str = "auto",
    planner: str = "auto",
    arrive: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    frame: int | None = None,
    obstacles: Obstacles = None,
    exclude: Iterable[Thing] = (),
) -> Take:
    """Walk up to a seat, turn and sit down. The hips meet it on `events["seated"]`, which `arrive` sets.

    The seat is any furniture or a floor, on which the places are found. An empty is the very spot, and faces along
    its -Y. `posture` is "upright", "back", "forward", "legs_crossed", "at_table" or "auto". `slot` is the number of one
    of the `seats`, or 0 for the best that is free. A chair under a table is drawn out and pulled in.
    """
    options = skills.Sit(
        target=seat,
        posture=posture,
        slot=slot,
        travel=travel,
        style=style,
        planner=planner,
        arrive=arrive,
        seconds=seconds,
        seed=seed,
        frame=frame,
        obstacles=obstacles,
        exclude=exclude,
    )
    return _perform(character, options)


def seats(
    character: Thing,
    seat: Place,
    *,
    frame: int | None = None,
    obstacles: Obstacles = None,
    exclude: Iterable[Thing] = (),
) -> list[SittingPlace]:
    """Return the places that `sit` would find on some furniture if it started on a frame, and change nothing.

    Furniture with no place for this body is refused, as it is by `sit`.
    """
    options = skills.Sit(target=seat, frame=frame, obstacles=obstacles, exclude=exclude)
    return jobs.run(loader.requests.seats(character, options))


def find_moving_parts() -> list[MovingPart]:
    """Recognise the scene's doors, drawers and lids, mark them, and return all that are marked.

    A leaf that is one mesh with its frame becomes an object of its own, and `forget_moving_parts` takes that back.
    Parts that you have corrected, or that have been keyed, stay as they are.
    """
    return jobs.run(loader.requests.find_moving_parts())


def moving_parts() -> list[MovingPart]:
    """Return the parts that have been found or marked, and change nothing."""
    return list(loader.requests.moving_parts())


def mark_moving_part(
    obj: Thing,
    *,
    kind: str = "auto",
    pivot: Sequence[float] | None = None,
    axis: Sequence[float] | None = None,
    range: float | None = None,
    other_edge: bool = False,
    other_way: bool = False,
    passage: bool | None = None,
    locked: bool | None = None,
) -> MovingPart:
    """Mark an object as a moving part, or correct one. What is not given is worked out, or stays as it is.

    `kind` is "hinge", "slide" or "auto". `pivot`, `axis` and `range` are as in `MovingPart`. `other_edge` moves the
    hinge across the leaf, and `other_way` has it open to the other side. `passage` says whether a walk may lead
    through it, and one that is `locked` is opened by nobody.
    """
    return jobs.run(
        loader.requests.mark_moving_part(obj, kind, pivot, axis, range, other_edge, other_way, passage, locked)
    )


def forget_moving_parts(objects: Thing | Iterable[Thing] | None = None) -> None:
    """Unmark some parts, or all. A mesh that was split for them is whole again. Parts with our keys are refused."""
    loader.requests.forget_moving_parts(objects)


def open(
    character: Thing,
    part: Thing,
    *,
    amount: float = 1.0,
    hand: str = "auto",
    style: str | Style = "neutral",
    travel: str = "auto",
    planner: str = "auto",
    arrive: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    frame: int | None = None,
    obstacles: Obstacles = None,
    exclude: Iterable[Thing] = (),
) -> Take:
    """Walk up to a door, a drawer or a lid, and open it by a share of its range. An unmarked one is marked first.

    The hand is on it from `events["grasp"]`, which `arrive` sets, until `events["release"]`. It stops short of what
    it would hit, and what lies in a drawer goes with it.
    """
    options = skills.Open(
        target=part,
        amount=amount,
        hand=hand,
        style=style,
        travel=travel,
        planner=planner,
        arrive=arrive,
        seconds=seconds,
        seed=seed,
        frame=frame,
        obstacles=obstacles,
        exclude=exclude,
    )
    return _perform(character, options)


def close(
    character: Thing,
    part: Thing,
    *,
    hand: str = "auto",
    style: str | Style = "neutral",
    travel: str = "auto",
    planner: str = "auto",
    arrive: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    frame: int | None = None,
    obstacles: Obstacles = None,
    exclude: Iterable[Thing] = (),
) -> Take:
    """Walk up to a door, a drawer or a lid, and shut it. It has the events of `open`."""
    options = skills.Close(
        target=part,
        hand=hand,
        style=style,
        travel=travel,
        planner=planner,
        arrive=arrive,
        seconds=seconds,
        seed=seed,
        frame=frame,
        obstacles=obstacles,
        exclude=exclude,
    )
    return _perform(character, options)


def lie_down(
    character: Thing,
    place: Place,
    *,
    posture: str = "back",
    style: str | Style = "neutral",
    travel: str = "auto",
    planner: str = "auto",
    arrive: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    frame: int | None = None,
    obstacles: Obstacles = None,
    exclude: Iterable[Thing] = (),
) -> Take:
    """Walk up to a bed, a sofa or a floor, sit on it and lie down, by `events["lying"]`.

    `posture` is "back", "left" or "right". The head goes to the end that has a headboard or a pillow.
    """
    options = skills.LieDown(
        target=place,
        posture=posture,
        travel=travel,
        style=style,
        planner=planner,
        arrive=arrive,
        seconds=seconds,
        seed=seed,
        frame=frame,
        obstacles=obstacles,
        exclude=exclude,
    )
    return _perform(character, options)


def stand_up(
    character: Thing,
    *,
    style: str | Style = "neutral",
    planner: str = "auto",
    arrive: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    frame: int | None = None,
    obstacles: Obstacles = None,
    exclude: Iterable[Thing] = (),
) -> Take:
    """Get up from sitting or lying, by `events["upright"]`. A chair at a table is pushed back first.

    The pose may be a planned one or your own. A request that needs the character on its feet does this by itself.
    """
    options = skills.StandUp(
        style=style,
        planner=planner,
        arrive=arrive,
        seconds=seconds,
        seed=seed,
        frame=frame,
        obstacles=obstacles,
        exclude=exclude,
    )
    return _perform(character, options)


def relax(
    character: Thing,
    *,
    style: str | Style = "neutral",
    planner: str = "auto",
    seconds: float | None = None,
    seed: int = 0,
    frame: int | None = None,
    obstacles: Obstacles = None,
    exclude: Iterable[Thing] = (),
) -> Take:
    """Come back to a relaxed stance, clear of the scene."""
    options = skills.Relax(
        style=style, planner=planner, seconds=seconds, seed=seed, frame=frame, obstacles=obstacles, exclude=exclude
    )
    return _perform(character, options)


def walk(
    character: Thing,
    goal: Place | None = None,
    *,
    via: Iterable[Place] = (),
    speed: float | None = None,
    arrive: int | None = None,
    facing: float | Place | None = None,
    style: str | Style = "neutral",
    travel: str = "auto",
    footprints: Iterable[Footprint] | None = None,
    clips: Iterable[Source] | Source | bool | None = None,
    search: str = "auto",
    tagged: Mapping[str, tuple[int, int]] | None = None,
    doors: str = "leave",
    planner: str = "auto",
    seconds: float | None = None,
    seed: int = 0,
    frame: int | None = None,
    obstacles: Obstacles = None,
    exclude: Iterable[Thing] = (),
) -> Take:
    """Find the way to a goal and walk there. The take's `steps` are its footprints.

    It stands on a point or an empty, facing along the empty's -Y. It stops beside a mesh and faces it, and it
    follows a curve to its far end. `via` has points, objects and curves to pass on the way. `facing` overrides the
    last facing: radians anticlockwise from -Y, or a place to face.

    `speed` is in m/s, and above about 2 it runs. `arrive` is the last frame, and sets the speed if that is not given.
    `seconds` is how long the walk lasts, here as in the other skills: it goes faster or slower, or is refused.
    `style` is "neutral", "happy", "tired", "brisk", "cautious" or a `Style`. `travel` is what moves across the scene:
    "root", "hips", "object", or "auto" for the root bone if there is one.

    The way may lead through doors that have been found or marked. `doors` is "leave" to leave them open, "close" to
    shut them behind, or "avoid".

    With `footprints` in place of a goal it steps on just those.

    With `clips` it walks as they do: see `Clip`. A collection gives its armatures, and True the scene's Clips list. The
    built-in gait plays where none suits, and the take's `clips` say which plays when. `tagged`, such as
    `{"sneak": (30, 90)}`, asks for clips with a tag over some frames. `search` is "auto", "graph", "hubs", "cuts" or
    "behaviours".
    """
    options = skills.WalkTo(
        target=goal,
        via=via,
        speed=speed,
        facing=facing,
        footprints=footprints,
        clips=clips,
        tagged=tagged,
        search=search,
        doors=doors,
        arrive=arrive,
        style=style,
        travel=travel,
        planner=planner,
        seconds=seconds,
        seed=seed,
        frame=frame,
        obstacles=obstacles,
        exclude=exclude,
    )
    return _perform(character, options)


def play_clip(
    character: Thing,
    clip: Source,
    *,
    mirror: bool = False,
    travel: str = "auto",
    seconds: float | None = None,
    seed: int = 0,
    frame: int | None = None,
    obstacles: Obstacles = None,
    exclude: Iterable[Thing] = (),
) -> Take:
    """Put a clip of any humanoid on the character, from where it stands and the way that it faces. See `Clip`.

    The feet are planted and the limbs kept out of the body. It plans no route: the take's `unresolved` lists what it
    runs into. `mirror` swaps left and right, and `travel` is as for `walk`.
    """
    options = skills.PlayClip(
        clip=clip,
        mirror=mirror,
        travel=travel,
        seconds=seconds,
        seed=seed,
        frame=frame,
        obstacles=obstacles,
        exclude=exclude,
    )
    return _perform(character, options)


def build_clips(character: Thing, clips: Iterable[Source] | Source | bool = True) -> Coverage:
    """Fit some clips to the character and build their graph, as a first walk would. Return what they cover."""
    return jobs.run(loader.requests.build_clips(character, clips))


def add_clip(clip: Source) -> str:
    """Add a clip to the scene's Clips list, and return the name that it has there."""
    return _clips.add(clip)


def remove_clip(name: str) -> None:
    """Take a clip off the scene's Clips list. Its armature, action or file stays."""
    _clips.remove(name)


def listed_clips() -> list[Clip]:
    """Return the entries of the scene's Clips list that are switched on."""
    return _clips.listed()


def pick_up(
    character: Thing,
    prop: Thing,
    *,
    hand: str = "auto",
    grip: int | Thing = 0,
    destination: Place | None = None,
    layer: bool = False,
    approach: bool = True,
    arrive: int | None = None,
    style: str | Style = "neutral",
    travel: str = "auto",
    planner: str = "auto",
    seconds: float | None = None,
    seed: int = 0,
    frame: int | None = None,
    obstacles: Obstacles = None,
    exclude: Iterable[Thing] = (),
) -> Take:
    """Walk up to a prop if need be, grasp it and lift it. `events["grasp"]` is the frame on which the hand closes.

    `hand` is "L", "R", "both", or "auto" for a free one, and both for what is large, flat or heavy. `grip` is 0 for
    the best grip, 1 for the next, and so on. It may instead be an empty on the prop: the palm goes there, with the
    fingers along its -Y and facing its -Z. With a `destination`, the grip is one with which `put_down` can go there.

    `arrive` is the frame of the grasp. The prop's `waypose.mass` and `waypose.upright` say how it is carried.
    What lies on the prop goes with it.

    A prop that keeps moving is taken as it passes. With `layer`, as for `reach`, the character's animation goes on: it
    takes the prop in passing, and carries it for the rest of that animation.
    """
    options = skills.PickUp(
        prop=prop,
        hand=hand,
        grip=grip,
        destination=destination,
        approach=approach,
        layer=layer,
        arrive=arrive,
        style=style,
        travel=travel,
        planner=planner,
        seconds=seconds,
        seed=seed,
        frame=frame,
        obstacles=obstacles,
        exclude=exclude,
    )
    return _perform(character, options)


def next_grip(character: Thing, *, obstacles: Obstacles = None, exclude: Iterable[Thing] = ()) -> Take:
    """Plan the last motion, which must be a `pick_up`, again with the next grip. After the last comes the first."""
    return jobs.run(loader.requests.next_grip(character, edits.NextGrip(obstacles=obstacles, exclude=exclude)))


def put_down(
    character: Thing,
    target: Place,
    *,
    hand: str = "auto",
    align: bool = False,
    approach: bool = True,
    arrive: int | None = None,
    style: str | Style = "neutral",
    travel: str = "auto",
    planner: str = "auto",
    seconds: float | None = None,
    seed: int = 0,
    frame: int | None = None,
    obstacles: Obstacles = None,
    exclude: Iterable[Thing] = (),
) -> Take:
    """Carry what is held to a place, set it down and let go. `events["release"]` is the frame on which it lands.

    The prop's base lands on a point or an empty, or on a free spot on top of a mesh. `align` turns it as a target
    object is turned about Z. With a prop in each hand, `hand` says which; "auto" is the one picked up last.
    `arrive` is the frame of the release.
    """
    options = skills.PutDown(
        target=target,
        hand=hand,
        align=align,
        approach=approach,
        arrive=arrive,
        style=style,
        travel=travel,
        planner=planner,
        seconds=seconds,
        seed=seed,
        frame=frame,
        obstacles=obstacles,
        exclude=exclude,
    )
    return _perform(character, options)


def carry_together(
    characters: Iterable[Thing],
    prop: Thing,
    target: Place,
    *,
    align: bool = False,
    style: str | Style = "neutral",
    travel: str = "auto",
    planner: str = "auto",
    seconds: float | None = None,
    seed: int = 0,
    frame: int | None = None,
    obstacles: Obstacles = None,
    exclude: Iterable[Thing] = (),
) -> Take:
    """Have two or more characters walk up to a prop, lift it, carry it to a place on the same floor and set it down.

    `events` has the grasp and the release, and `action` and `steps` are the first character's. By default it starts
    when the last of them is free. `target` and `align` are as for `put_down`.
    """
    if not (team := lookup.scene_objects(characters, "character")):
        raise lookup.bad("It takes two or more characters to carry together, and none were given.")
    options = skills.CarryTogether(
        prop=prop,
        target=target,
        partners=team[1:],
        align=align,
        style=style,
        travel=travel,
        planner=planner,
        seconds=seconds,
        seed=seed,
        frame=frame,
        obstacles=obstacles,
        exclude=exclude,
    )
    return _perform(team[0], options)


def move(
    obj: Thing,
    goal: Place,
    *,
    motion: str = "free",
    planner: str = "auto",
    steering: str = "auto",
    max_speed: float | None = None,
    max_acceleration: float | None = None,
    turn_radius: float | None = None,
    forward: str = "auto",
    wheels: Iterable[Thing] = (),
    bank: bool = False,
    face_ahead: bool = True,
    arrive: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    frame: int | None = None,
    obstacles: Obstacles = None,
    exclude: Iterable[Thing] = (),
) -> Take:
    """Take an object with its children from rest to rest, so that its origin has a goal's place and rotation.

    `motion` is "free", "slide", "drone" or "car". A limit that is None is a usual one. `forward` is an axis such as
    "X"; by default -Y, or the way that a camera points. A car's `wheels` steer and roll. A drone may `bank`, and turns
    the way that it flies unless `face_ahead` is off. It waits for what moves, or goes round it.

    A drone's and a car's `planner` is "rrt" for one tree or "rrt_connect" for two. Their `steering` is "closed_form",
    "controls" or "primitives".
    """
    options = skills.MoveObject(
        target=goal,
        motion=motion,
        max_speed=max_speed,
        max_acceleration=max_acceleration,
        turn_radius=turn_radius,
        forward=forward,
        wheels=wheels,
        face_ahead=face_ahead,
        bank=bank,
        arrive=arrive,
        planner=planner,
        steering=steering,
        seconds=seconds,
        seed=seed,
        frame=frame,
        obstacles=obstacles,
        exclude=exclude,
    )
    return _perform(obj, options)


def wait(
    character: Thing,
    seconds: float = 1.0,
    *,
    style: str | Style = "neutral",
    seed: int = 0,
    frame: int | None = None,
    obstacles: Obstacles = None,
    exclude: Iterable[Thing] = (),
) -> Take:
    """Stand for some time: shift the weight and the feet, and glance about. A busy hand stays where it is."""
    options = skills.Wait(seconds=seconds, style=style, seed=seed, frame=frame, obstacles=obstacles, exclude=exclude)
    return _perform(character, options)


def look_at(
    character: Thing,
    target: Place,
    *,
    seconds: float = 1.0,
    style: str | Style = "neutral",
    seed: int = 0,
    frame: int | None = None,
    obstacles: Obstacles = None,
    exclude: Iterable[Thing] = (),
) -> Take:
    """Turn the head to a target, and watch it for some time. It turns round first if the target is behind it.

    Of another character it watches the face, and of a mesh the middle.
    """
    options = skills.LookAt(
        target=target, seconds=seconds, style=style, seed=seed, frame=frame, obstacles=obstacles, exclude=exclude
    )
    return _perform(character, options)


def holding(character: Thing, *, frame: int | None = None) -> dict[str, bpy.types.Object]:
    """Return the prop in each hand, "L" or "R", that holds one on a frame or else when the planned motion ends."""
    armature = lookup.character(character)
    frame = records.next_frame(armature) if frame is None else lookup.whole(frame, "frame")
    return {side: hold.prop for hold in holds.at(armature, frame) for side in hold.sides}


def steps(character: Thing) -> list[Step]:
    """Return the character's list of steps. Steps are numbered from 1."""
    return [entry.step for entry in storage.listed_steps(lookup.performer(character))]


def add_step(
    character: Thing, step: Step | str, target: Place | None = None, /, *, number: int | None = None, **options: Any
) -> int:
    """Add a step to the character's list, at the end or as step `number`, and return its number. Nothing is planned.

    It is a `Step`, or the kind of one with its options: `add_step(ada, "walk", door, speed=1.6)`. For "pick_up" the
    `target` is the prop, and for "wait_for" the other character.

    Any object can have a list in place of a character, with the steps "move", "wait" and "wait_for".
    """
    step = editing.step_of(step, target, options)
    return editing.insert(editing.performer_of(character, step), step, number).number


def change_step(character: Thing, number: int, **options: Any) -> Step:
    """Change some options of a step, such as `seed=2` or `locked=True`, and return the step as it now is.

    With `seconds` the step is planned to last that long, or refused with the least that it needs. None frees it again.
    """
    return editing.change(lookup.performer(character), number, options)


def move_step(character: Thing, number: int, to: int) -> None:
    """Give a step another place in its list. Whoever waits for it goes on waiting for it."""
    editing.move(lookup.performer(character), number, to)


def remove_step(character: Thing, number: int) -> None:
    """Take a step off the list. Its keys go when the shot is next planned."""
    editing.remove(lookup.performer(character), number)


def prioritize(characters: Iterable[Thing]) -> None:
    """Put some characters first in the shot, in this order. Each keeps out of the way of those before it."""
    editing.prioritise([lookup.performer(obj) for obj in lookup.scene_objects(characters, "character")])


def plan_shot(*, everything: bool = False, seed: int | None = None) -> Shot:
    """Plan each step that is new or out of date, and those that depend on it. Locked steps keep their keys.

    With `everything` it plans all that are not locked. `seed` becomes the shot's seed, which varies every step.

    The first step that fails raises its `PlanError`, and `shot` then gives the reason too. If steps that had keys
    would be left without, all keys stay as they were. Otherwise the steps that did succeed are kept.
    """
    return jobs.run(loader.requests.plan_shot(bool(everything), seed))


def shot() -> Shot:
    """Return how every step of the shot stands: planned, new, out of date or failed, and why.

    It first follows what you have done to the keys: steps move with retimed keys, and edits become their polish.
    """
    return loader.requests.shot()


def mute_polish(character: Thing, number: int, muted: bool = True) -> None:
    """Have a step play as it was planned, without what you have changed inside it, or have that play again."""
    loader.requests.mute_polish(lookup.performer(character), number, bool(muted))


def drop_polish(character: Thing, number: int) -> None:
    """Remove what you have changed inside a step, which then plays as it was planned."""
    loader.requests.drop_polish(lookup.performer(character), number)


def step_bars() -> list[StepBar]:
    """Return the steps as the Timeline shows them, with the frames that each has or is expected to get."""
    return bars.bars_of(shot().steps)


def drag_step(character: Thing, number: int, *, start: int | None = None, end: int | None = None) -> None:
    """Bring the `start` or the `end` of a step's bar to a frame, as a drag in the Timeline does. Nothing is planned.

    The end sets the step's `seconds`. The start sets the `seconds` of the step that it follows, or else its own Start.
    """
    bars.drag(lookup.performer(character), shot().steps, number, start, end)


def mark_steps(show: bool = True) -> None:
    """Keep a timeline marker at the start of each planned step, or remove those markers. Your own are left alone."""
    storage.shot().markers = bool(show)
    markers.refresh()


def keep_version(name: str | None = None, *, character: Thing | None = None, number: int | None = None) -> Version:
    """Keep the shot as it is now, with its lists and all its keys, as a new version. By default it is numbered.

    With a `character` and a `number`, this and the other functions on versions work on that one step.
    """
    return loader.requests.keep_version(version_list.subject(character, number), name)


def versions(*, character: Thing | None = None, number: int | None = None) -> list[Version]:
    """Return the kept versions of the shot, or of one step, with the oldest first."""
    return version_list.listed(version_list.subject(character, number))


def switch_version(name: str, *, character: Thing | None = None, number: int | None = None) -> Shot:
    """Bring a kept version back without planning, and return how the steps then stand.

    The present state is stored in the version that was showing. If none was, or if that is the one to bring back,
    it becomes a new version. A step whose kept keys no longer fit the shot gets its options, and is out of date.
    """
    return loader.requests.switch_version(version_list.subject(character, number), name)


def rename_version(name: str, new_name: str, *, character: Thing | None = None, number: int | None = None) -> None:
    """Give a kept version another name."""
    version_list.rename(version_list.subject(character, number), name, new_name)


def remove_version(name: str, *, character: Thing | None = None, number: int | None = None) -> None:
    """Remove a kept version. The shot stays as it is, even if that version is showing."""
    loader.requests.remove_version(version_list.subject(character, number), name)


def export_shot(path: str | os.PathLike[str]) -> None:
    """Write the shot list as a shot file, whose scene is the open .blend."""
    exchange.export(exchange.path_of(path))


def import_shot(path: str | os.PathLike[str] | files.ShotFile) -> None:
    """Replace the shot list by that of a shot file. Its objects must be in the current scene. Nothing is planned.

    Its first crowd fills the Crowd panel in. `plan_crowds` makes them all.
    """
    if isinstance(path, files.ShotFile):
        exchange.replace_shot(path, None)
    else:
        exchange.replace_shot(files.read(found := exchange.path_of(path)), found.parent)


def clearance(
    character: Thing, frame_start: int, frame_end: int, *, obstacles: Obstacles = None, exclude: Iterable[Thing] = ()
) -> Clearance | None:
    """Return where the body comes nearest to the scene over some frames, or None if nothing is within half a metre.

    The feet, shins and hands are left out, since it is their work to touch things, and so is what the hands take.
    """
    return jobs.run(loader.requests.clearance(character, frame_start, frame_end, obstacles, exclude))


def edit_footprints(character: Thing, *, frame: int | None = None) -> list[bpy.types.Object]:
    """Make an object for each footprint of the walk that plays on `frame` or now, or else of the last walk.

    Move or turn one, or change its `waypose.footprint.frame` or `.duration`, and then call `update_walk`.
    """
    return _footprints.show(lookup.character(character), None if frame is None else lookup.whole(frame, "frame"))


def update_walk(character: Thing, *, obstacles: Obstacles = None, exclude: Iterable[Thing] = ()) -> Take:
    """Key the walk again on its footprint objects as they now are. Steps far from a change stay as they were.

    If it is refused, each footprint that cannot be taken has the reason in its `waypose.footprint.fault`.
    """
    return jobs.run(loader.requests.update_walk(character, edits.UpdateWalk(obstacles=obstacles, exclude=exclude)))


def finish_footprints(character: Thing) -> None:
    """Remove the footprint objects. The keys stay as the last update left them."""
    _footprints.hide(lookup.character(character))


def in_between(
    character: Thing,
    frame_start: int,
    frame_end: int,
    *,
    planner: str = "auto",
    seed: int = 0,
    obstacles: Obstacles = None,
    exclude: Iterable[Thing] = (),
) -> Take:
    """Replace the interpolation between two keyed poses by one that hits nothing.

    Both poses stay exact, and nothing outside the range changes. Planted feet stay put, and a foot that moves is
    lifted. Every bone that hits nothing keeps its own interpolation.
    """
    options = edits.InBetween(
        frame_start=frame_start, frame_end=frame_end, planner=planner, seed=seed, obstacles=obstacles, exclude=exclude
    )
    return _perform(character, options)


def check(
    character: Thing, frame_start: int, frame_end: int, *, obstacles: Obstacles = None, exclude: Iterable[Thing] = ()
) -> list[Finding]:
    """Return what is wrong with the character's animation over some frames, in the order of time. It changes nothing.

    Resting on something is no finding, and nor is what has been marked as intended.
    """
    return jobs.run(loader.requests.check(character, frame_start, frame_end, obstacles, exclude))


def dynamics(
    character: Thing, frame_start: int, frame_end: int, *, obstacles: Obstacles = None, exclude: Iterable[Thing] = ()
) -> Dynamics:
    """Return the centre of mass, the zero-moment point and the joints' torques over some frames.

    The body weighs what a person of its size would. Held props count, and what hangs on a bone and has a mass.
    """
    return jobs.run(loader.requests.dynamics(character, frame_start, frame_end, obstacles, exclude))


def repair(
    character: Thing,
    frame_start: int,
    frame_end: int,
    *,
    lock_feet: bool = False,
    limbs: Iterable[str] | None = None,
    seed: int = 0,
    obstacles: Obstacles = None,
    exclude: Iterable[Thing] = (),
) -> Take:
    """Take the collisions out of the character's animation, each by the least offset on the limb that has it.

    Other bones and frames stay as they are. `limbs` are those that may move: some of "arm.L", "arm.R", "leg.L",
    "leg.R", "spine" and "head". With `lock_feet` the footfalls are planted on the ground too.

    It may succeed in part. The take's `unresolved` has each collision that is left, and with `lock_feet` each slide.
    """
    options = edits.Repair(
        frame_start=frame_start,
        frame_end=frame_end,
        lock_feet=lock_feet,
        limbs=limbs,
        seed=seed,
        obstacles=obstacles,
        exclude=exclude,
    )
    take, _ = jobs.run(loader.requests.repair(character, options))
    return take


def compare(character: Thing, before: bool = True) -> None:
    """Show the animation as it was before it was repaired, or as it is. Nothing can be planned while it shows that."""
    loader.requests.compare(lookup.character(character), bool(before))


def mark_intended(character: Thing, finding: Finding, intended: bool = True) -> None:
    """Have `check` pass over a finding, and `repair` keep that contact as it is. Or take such a mark away.

    For a contact that is no finding, give one of your own: `Finding("penetration", range(40, 61), "hand.R", "Bar")`.
    """
    intended_contacts.mark(lookup.character(character), finding, bool(intended))


def intended(character: Thing) -> list[Finding]:
    """Return the findings that have been marked as intended. They are saved with the character."""
    return intended_contacts.of(lookup.character(character))


def build_roadmap(
    character: Thing,
    *,
    postures: int = 1000,
    sampler: str = "coupled",
    seed: int = 0,
    frame: int | None = None,
    obstacles: Obstacles = None,
    exclude: Iterable[Thing] = (),
) -> RoadmapSummary:
    """Give the character a new roadmap for `planner="prm"`, where it stands on `frame`. It is saved with the file.

    `sampler` is "coupled", "uniform", "halton", "sobol", "gaussian" or "bridge".
    """
    options = edits.BuildRoadmap(
        postures=postures, sampler=sampler, seed=seed, frame=frame, obstacles=obstacles, exclude=exclude
    )
    return jobs.run(loader.requests.build_roadmap(character, options))


def forget(character: Thing) -> None:
    """Drop the character's roadmap and attractors. Its keys stay as they are."""
    settings.forget(lookup.character(character))


def simplify(
    character: Thing, *, tolerance: float = 0.01, obstacles: Obstacles = None, exclude: Iterable[Thing] = ()
) -> Take:
    """Replace the planned keys by a few Bézier keys that are easy to edit, and verify the motion again.

    The keys lie on contacts, passing poses, extremes and grasps, with breakdowns where a curve needs them. No joint
    strays further than `tolerance` metres, arrivals stay exact, the feet stay still, and props stay in the hands.
    """
    options = edits.Simplify(tolerance=tolerance, obstacles=obstacles, exclude=exclude)
    return jobs.run(loader.requests.simplify(character, options))


def push_to_nla(character: Thing) -> bpy.types.NlaStrip:
    """Move the planned motion into a strip on a new NLA track. The next motion begins a new take on top of it."""
    return loader.requests.push_to_nla(lookup.character(character))


def clear(character: Thing) -> None:
    """Drop all planned motion, and give the character its own animation and pose back, and its props theirs.

    If you have keyed in the take since it was planned, it stays in the file as an action of its own. The
    character's steps stay in the shot list, except those that a single button added and Plan Shot has not touched.

    For an object, it drops its moves.
    """
    jobs.tell(loader.requests.clear(lookup.performer(character)))


def crowd(
    characters: Thing | Sequence[Thing],
    flows: Flow | Sequence[Flow],
    *,
    seconds: float,
    frame: int | None = None,
    seed: int = 0,
    detail: str = "auto",
    near: float = 15.0,
    far: float = 40.0,
    routes: str = "corridors",
    vision: bool = False,
    clips: Any = None,
    obstacles: Obstacles = None,
    exclude: Sequence[Thing] = (),
) -> Crowd:
    """Key copies of some characters who go from each flow's start to its goal, and give way to whatever is keyed.

    `detail` is "footprints" (planned steps on an armature), "cycles" (on an armature) or "instances". With "auto" it is
    the first for those who come within `near` metres of the scene's camera, and the second within `far`. Without a
    camera, a crowd of up to 100 has footprints and a larger one is instanced.

    A flow with `entry="seated"` starts on the furniture that is its start, and one with `sit=True` sits down on its
    goal. Those people always have footprints.

    `routes` is "corridors", "adaptive" or "voronoi". With `vision`, people react only to those whom they can see.
    `clips` are as for `walk`. The crowd may succeed in part: see `Crowd.unresolved`.
    """
    given: Any = characters, flows, seconds, frame, seed, detail, near, far, routes, vision, clips, obstacles, exclude
    return jobs.run(loader.requests.populate(CrowdPlan(*given)))


def plan_crowds(path: str | os.PathLike[str] | files.ShotFile, *, only_checks: bool = False) -> list[Crowd]:
    """Add the crowds of a shot file to the scene, in order. Each one's seed counts on from the file's.

    With `only_checks` nothing is made, and only the names of their objects are looked at.
    """
    shot = path if isinstance(path, files.ShotFile) else files.read(exchange.path_of(path))
    plans = [plan.varied(shot.seed, shot.obstacles) for plan in exchange.crowds_of(shot)]
    return jobs.run(loader.requests.populate_each(plans)) if plans and not only_checks else []


def crowds() -> list[bpy.types.Collection]:
    """Return the collections of the scene's crowds."""
    return _roster.in_scene()


def update_crowd(crowd: Any = None, *, seed: int | None = None) -> Crowd:
    """Plan everyone anew in the scene as it is now, but for those who are locked, moved or keyed, who keep their way.

    A *crowd* is a `Crowd`, its collection, the name of that, or one of its agents. None is the scene's only one.
    Another `seed` than its last gives the same people other starts and ways.
    """
    return jobs.run(loader.requests.update_crowd(crowd, seed))


def reroute_agent(agent: Thing | int, goal: Place | None = None, *, seed: int = 0, crowd: Any = None) -> Crowd:
    """Plan one person anew from its start, to another goal if one is given. It gives way, and nobody else changes.

    An *agent* is its armature, one of its meshes, a name, or its number in `crowd`, which instanced walkers have too.
    """
    return jobs.run(loader.requests.reroute_agent(agent, goal, seed, crowd))


def change_detail(agent: Thing | int, detail: str, *, crowd: Any = None) -> Crowd:
    """Give one person another level of detail on the same track."""
    return jobs.run(loader.requests.change_detail(agent, detail, crowd))


def lock_agent(agent: Thing | int, locked: bool = True, *, crowd: Any = None) -> None:
    """Lock an agent, so that it is not updated, re-routed or removed. With `locked=False`, unlock it."""
    loader.requests.lock_agent(agent, locked, crowd)


def remove_agent(agent: Thing | int, *, crowd: Any = None) -> None:
    """Delete one person. A take that you have keyed in stays in the file, as with `clear`."""
    jobs.tell(loader.requests.remove_agent(agent, crowd))


def clear_crowd(crowd: Any = None) -> None:
    """Delete a whole crowd or flock, and all that was made for it."""
    jobs.tell(loader.requests.clear_crowd(crowd))


def export_tracks(path: str | os.PathLike[str], crowd: Any = None) -> None:
    """Write where everyone is, ten times a second, as a .csv file, or as a .txt file in PedPy's own form."""
    loader.requests.export_tracks(exchange.path_of(path, "file of tracks"), crowd)


def flock(
    obj: Thing,
    count: int,
    leader: Place,
    *,
    seconds: float,
    speed: float = 4.0,
    separation: float = 1.0,
    alignment: float = 1.0,
    cohesion: float = 1.0,
    following: float = 1.0,
    frame: int | None = None,
    seed: int = 0,
    obstacles: Obstacles = None,
    exclude: Sequence[Thing] = (),
) -> Flock:
    """Key copies of any object that fly or swim together, round obstacles, with their -Y ahead.

    They gather round the `leader` and follow it: an animated object, a curve that is travelled at `speed` m/s, or a
    point to swarm round. The four weights are from 0 to 10.
    """
    weights = {"separation": separation, "alignment": alignment, "cohesion": cohesion, "following": following}
    return jobs.run(
        loader.requests.flock(
            obj,
            count,
            leader,
            seconds=seconds,
            speed=speed,
            weights=weights,
            frame=frame,
            seed=seed,
            only=obstacles,
            exclude=exclude,
        )
    )


def add_mannequin(location: Sequence[float] = (0, 0, 0)) -> bpy.types.Object:
    """Add a skinned figure 1.76 m tall that stands at a point and faces -Y, and return its armature."""
    from .addon.samples.mannequin import add

    return add(lookup.point(location))


def demo_scene() -> tuple[bpy.types.Object, bpy.types.Object]:
    """Switch to a new scene with a mannequin and a target deep in a bookcase, and return those two.

    An empty named "Upstairs" lies on a loft behind it.
    """
    from .addon.samples.demo import build

    return build()


def house_scene() -> None:
    """Switch to a new scene of a room with a loft, in which two mannequins have a shot that is ready to be planned.

    "Ada" fetches the "Mug" from upstairs and puts it on the "Table", while "Ben" crosses the room.
    """
    from .addon.samples.house import build

    build()


def station_scene() -> None:
    """Switch to a new scene of a station hall with a stair, whose Crowd panel is filled in and ready for Add Crowd.

    "Hero" is there to be walked across it first.
    """
    from .addon.samples.station import build

    build()


def _perform(performer: Thing, options: AmongObstacles) -> Take:
    """Plan a motion and key it."""
    return jobs.run(loader.requests.perform(performer, options))
