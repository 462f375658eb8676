"""The declaration of each skill: its options, and the traits by which the shot and the sidebar treat it.

Everything else is made from this: the checks, the operator, the step, its entry in a shot file, and the panels. Files
keep the kind of a step by its position here, so a new skill goes last. docs/architecture.md shows how to add one.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..planners.body.style import Style
from ..planners.rigid.choices import AXES, CAR, DRONE, FREE, LIMITS, SLIDE
from .declaration import Option, Source
from .option_types import (
    AClip,
    Amount,
    AnObject,
    APlace,
    Axis,
    CheckedInScene,
    Choice,
    ClipList,
    Facing,
    GripChoice,
    Item,
    Limit,
    Place,
    Several,
    StepReference,
    Switch,
    TagSpan,
    TagSpans,
    Thing,
    Whole,
)
from .options import (
    ALIGN,
    APPROACH,
    ARRIVE,
    CHARACTER,
    DOORS,
    HAND,
    LAYER,
    LENGTH,
    PLANNER,
    PROP,
    SECONDS,
    SPEED,
    STYLE,
    TARGET,
    TRAVEL,
)
from .traits import DECLARED, Button, Performer, Skill, SkillThatWalks, TakeOver

SKILLS = DECLARED
"""Every skill of this module, by its kind."""

VIA = Option("via", Several(APlace()), (), "Via", "Places to pass on the way, or curves to follow", source=Source.VIA)
FACING = Option(
    "facing",
    Facing(),
    None,
    "Facing",
    "The way to face at the end, anticlockwise from facing -Y",
    unset="it faces a mesh, or along an empty's -Y",
    source=Source.SCENE,
)
FOOTPRINTS = Option(
    "footprints",
    CheckedInScene("A list of `Footprint`"),
    None,
    "Footprints",
    "Step on just these, in place of walking to a goal",
    in_steps=False,
    in_operators=False,
)
CLIPS = Option(
    "clips",
    ClipList(),
    False,
    "Walk on Clips",
    "Walk as the clips do, wherever they suit",
    source=Source.SCENE,
    presets_steps=True,
)
TAGGED = Option(
    "tagged",
    TagSpans(),
    (),
    "Play Tag",
    "Clips with this tag or name must play over some frames",
    source=Source.SCENE,
    applies=lambda given: bool(given["clips"]),
)
SEARCH = Option(
    "search",
    Choice(
        (
            Item("auto", "Auto", "Motion Graph, then Random Cuts for a tag, and Behaviors to duck, jump or wait"),
            Item("graph", "Motion Graph", "Branch and bound along the route, with a blend at each transition"),
            Item("hubs", "Snap-Together", "The same over hub poses, through which the clips join without a blend"),
            Item("cuts", "Random Cuts", "Mutate whole paths over a hierarchy of cuts. The seed varies the result"),
            Item("behaviours", "Behaviors", "A* over place, heading, time and behavior, free of the route"),
        ),
        aliases={"behaviors": "behaviours"},
    ),
    "auto",
    "Clip Search",
    "How clips are chosen",
    source=Source.SCENE,
    applies=TAGGED.applies,
    is_advanced=True,
)


@dataclass(frozen=True, kw_only=True)
class WalkTo(SkillThatWalks):
    """Find the way to the target, and walk there."""

    kind = "walk"
    title = "Walk To"
    button = Button.LARGE
    icon = "MOD_DYNAMICPAINT"
    arrives_at_its_end = True

    target: Place | None = TARGET.but(parameter="goal", tip="Where to walk, or a curve to follow").needed()
    via: Iterable[Place] = VIA.optional()
    speed: float | None = SPEED.optional()
    facing: float | Place | None = FACING.optional()
    footprints: Iterable[Any] | None = FOOTPRINTS.optional()
    clips: Any = CLIPS.optional()
    tagged: Mapping[str, tuple[int, int]] | Iterable[TagSpan] | None = TAGGED.optional()
    search: str = SEARCH.optional()
    doors: str = DOORS.optional()


@dataclass(frozen=True, kw_only=True)
class Reach(SkillThatWalks):
    """Touch the target, with the whole body's help."""

    kind = "reach"
    title = "Reach"
    button = Button.LARGE
    icon = "VIEW_PAN"
    panel = ("approach", "align")
    arrives_at_its_end = True

    target: Place = TARGET.but(tip="What to touch").needed()
    hand: str = HAND.optional()
    align: bool = ALIGN.optional()
    approach: bool = APPROACH.but(default=False, setting="", in_a_step=APPROACH).optional()
    layer: bool = LAYER.optional()


@dataclass(frozen=True, kw_only=True)
class LookAt(Skill):
    """Turn the head to the target, and watch it for a while."""

    kind = "look_at"
    title = "Look At"
    takes_over = TakeOver.EARLY
    may_be_delayed = False
    watches_its_target = True

    target: Place = TARGET.but(tip="What to watch").needed()
    seconds: float = SECONDS.optional()
    style: str | Style = STYLE.optional()


GRIP = Option(
    "grip",
    GripChoice(Whole(0, 50, usual_most=9)),
    0,
    "Grip",
    "Which grip to use: 0 is the best, 1 the next best, and so on",
    source=Source.FIELD,
    setting="grip_empty",
)
DESTINATION = Option(
    "destination",
    APlace(),
    None,
    "Destination",
    "Where the prop is to go: an empty, or a surface. The grip is chosen to be free there too",
    unset="a step takes the target of the next Put Down",
    source=Source.FIELD,
)


@dataclass(frozen=True, kw_only=True)
class PickUp(SkillThatWalks):
    """Walk up to the prop if need be, find a grip on it, and lift it."""

    kind = "pick_up"
    title = "Pick Up"
    button = Button.LARGE
    icon = "EXPORT"
    takes_a_prop = True

    prop: Thing = PROP.needed()
    hand: str = HAND.optional()
    grip: int | Thing = GRIP.optional()
    destination: Place | None = DESTINATION.optional()
    approach: bool = APPROACH.optional()
    layer: bool = LAYER.optional()


PROP_TARGET = TARGET.but(tip="Where to set the prop down: a spot, or a surface", source=Source.DESTINATION)
PROP_ALIGN = ALIGN.but(tip="Set the prop down turned about Z as the target object is", setting="turn")


@dataclass(frozen=True, kw_only=True)
class PutDown(SkillThatWalks):
    """Carry what is held to the destination, set it down, and let go."""

    kind = "put_down"
    title = "Put Down"
    button = Button.LARGE
    icon = "IMPORT"
    leaves_a_prop = True

    target: Place = PROP_TARGET.needed()
    hand: str = HAND.optional()
    align: bool = PROP_ALIGN.optional()
    approach: bool = APPROACH.optional()


PARTNERS = Option(
    "partners", Several(AnObject()), (), "Partners", "The other characters", source=Source.PARTNERS, is_frequent=True
)


@dataclass(frozen=True, kw_only=True)
class CarryTogether(Skill):
    """Have the character and its partners lift the prop, carry it to the destination, and set it down."""

    kind = "carry_together"
    title = "Carry Together"
    button = Button.NONE
    icon = "COMMUNITY"
    leads_a_team = True

    prop: Thing = PROP.needed()
    target: Place = PROP_TARGET.needed()
    partners: Iterable[Thing] = PARTNERS.needed()
    seconds: float | None = LENGTH.optional()
    align: bool = PROP_ALIGN.optional()
    style: str | Style = STYLE.optional()
    travel: str = TRAVEL.optional()
    planner: str = PLANNER.optional()


@dataclass(frozen=True, kw_only=True)
class HelpCarry(Skill):
    """Take part here in another character's Carry Together."""

    kind = "help_carry"
    title = "Help Carry"
    is_only_a_step = True
    joins_a_team = True

    character: Thing = CHARACTER.but(tip="Who leads the carry").needed()


@dataclass(frozen=True, kw_only=True)
class Wait(Skill):
    """Stand for a while, shifting the weight and looking about."""

    kind = "wait"
    title = "Wait"
    performer = Performer.EITHER
    may_be_delayed = False

    seconds: float = SECONDS.optional()
    style: str | Style = STYLE.optional()


STEP = Option(
    "step", StepReference(), None, "Step", "The step to wait for", unset="it is that character's last", is_frequent=True
)


@dataclass(frozen=True, kw_only=True)
class WaitFor(Skill):
    """Wait until another character has finished a step."""

    kind = "wait_for"
    title = "Wait For"
    performer = Performer.EITHER
    takes_over = TakeOver.NEVER
    is_only_a_step = True
    awaits_a_step = True

    character: Thing = CHARACTER.but(tip="Who is waited for").needed()
    step: int | str | None = STEP.optional()
    seconds: float | None = LENGTH.optional()
    style: str | Style = STYLE.optional()


@dataclass(frozen=True, kw_only=True)
class Relax(Skill):
    """Come back to a relaxed stance."""

    kind = "relax"
    title = "Relax"

    seconds: float | None = LENGTH.optional()
    style: str | Style = STYLE.optional()
    planner: str = PLANNER.optional()


CLIP = Option(
    "clip",
    AClip(),
    None,
    "Clip",
    "An entry of the Clips list, an animated armature, an action, or a BVH, FBX or glTF file",
    source=Source.CLIP,
    is_frequent=True,
)
MIRROR = Option("mirror", Switch(), False, "Mirror", "Play the clip with left and right swapped", is_frequent=True)


@dataclass(frozen=True, kw_only=True)
class PlayClip(Skill):
    """Put a clip on the character, from where it stands, with its feet planted."""

    kind = "play_clip"
    title = "Play Clip"
    button = Button.NONE
    may_be_delayed = False

    clip: Any = CLIP.needed()
    mirror: bool = MIRROR.optional()
    seconds: float | None = LENGTH.optional()
    travel: str = TRAVEL.optional()


def _of_object(option: Option, *motions: str) -> Option:
    """Return an option as one that the moved object keeps. With `motions`, it applies only to those."""
    return replace(
        option,
        source=Source.OBJECT,
        presets_steps=True,
        applies=lambda given: not motions or given["motion"] in motions,
    )


def _limit(name: str, label: str, tip: str, *motions: str) -> Option:
    return _of_object(Option(name, Limit(*LIMITS[name]), None, label, tip, unset="it is a usual one"), *motions)


_MOTIONS = (
    Item(FREE, "Free", "Lift and turn it in any way that gets it there"),
    Item(SLIDE, "Slide", "Keep it on the ground, by the shortest way, and turn it only if it has to"),
    Item(DRONE, "Drone", "Fly it smoothly, within a speed and an acceleration. It suits cameras too"),
    Item(CAR, "Car", "Drive it over the ground, forward and in reverse, without skidding"),
)
_AXES = (
    Item("auto", "Auto", "Its -Y, or its Z if its Y is up. For a camera or a light, the way that it points"),
    *(Item(axis, axis, f"Its own {axis} axis") for axis in AXES[1:]),
)
_STEERINGS = (
    Item("auto", "Auto", "The fastest, which is Closed Form"),
    Item("closed_form", "Closed Form", "Join states by formula"),
    Item("controls", "Simulated Controls", "Try a few controls from each state, and correct the last gap"),
    Item("primitives", "Motion Primitives", "Look short motions up in a table, and correct the last gap"),
)
GOAL = TARGET.but(label="Goal", parameter="goal", tip="The place and the rotation to end in", source=Source.GOAL)
MOTION = _of_object(Option("motion", Choice(_MOTIONS), FREE, "Motion", "How the object gets there", is_frequent=True))
MAX_SPEED = _limit("max_speed", "Speed (m/s)", "The most metres a second")
MAX_ACCELERATION = _limit(
    "max_acceleration", "Accel. (m/s²)", "The most metres a second squared, along the way and across it together"
)
TURN_RADIUS = _limit(
    "turn_radius", "Radius (m)", "A car's tightest circle, at the rear axle, or without wheels at the origin", CAR
)
FORWARD = _of_object(
    Option("forward", Axis(_AXES), "auto", "Forward", "The axis of a drone or a car that points ahead"), DRONE, CAR
)
WHEELS = replace(
    _of_object(Option("wheels", Several(AnObject()), (), "Wheels", "The children of a car that steer and roll"), CAR),
    source=Source.WHEELS,
)
FACE_AHEAD = _of_object(Option("face_ahead", Switch(), True, "Face Ahead", "Turn a drone the way that it flies"), DRONE)
BANK = _of_object(Option("bank", Switch(), False, "Bank", "Tilt a drone into turns, and to speed up and brake"), DRONE)
STEERING = _of_object(
    Option(
        "steering",
        Choice(_STEERINGS),
        "auto",
        "Steering",
        "How a drone's or a car's search is steered",
        is_advanced=True,
    ),
    DRONE,
    CAR,
)


@dataclass(frozen=True, kw_only=True)
class MoveObject(Skill):
    """Take the object to the place and the rotation of its goal: freely, by sliding, as a drone or as a car."""

    kind = "move"
    title = "Move Object"
    verb = "Move To"
    button = Button.NONE
    icon = "CON_FOLLOWPATH"
    performer = Performer.OBJECT
    arrives_at_its_end = True

    target: Place = GOAL.needed()
    motion: str = MOTION.optional()
    max_speed: float | None = MAX_SPEED.optional()
    max_acceleration: float | None = MAX_ACCELERATION.optional()
    turn_radius: float | None = TURN_RADIUS.optional()
    forward: str = FORWARD.optional()
    wheels: Iterable[Thing] = WHEELS.optional()
    face_ahead: bool = FACE_AHEAD.optional()
    bank: bool = BANK.optional()
    seconds: float | None = LENGTH.optional()
    arrive: int | None = ARRIVE.but(source=Source.NONE).optional()
    planner: str = PLANNER.optional()
    steering: str = STEERING.optional()


@dataclass(frozen=True, kw_only=True)
class OwnKeys(Skill):
    """Play what you have keyed here, wherever the step before ends."""

    kind = "own_keys"
    title = "Your Keys"
    performer = Performer.EITHER
    takes_over = TakeOver.NEVER
    is_only_a_step = True
    plays_own_keys = True


SEAT = TARGET.but(parameter="seat", tip="What to sit on: any furniture, the floor, or an empty on the spot")
_SITTING_POSTURES = (
    Item("auto", "Auto", "One that suits the furniture, the style and the seed"),
    Item("upright", "Upright", "Sit up, with the hands on the thighs or the arm rests"),
    Item("back", "Leaning Back", "Lean on the back rest, or without one on the hands"),
    Item("forward", "Leaning Forward", "Rest the forearms on the knees"),
    Item("legs_crossed", "Legs Crossed", "Put one knee over the other"),
    Item("at_table", "Arms on the Table", "Rest the forearms on the table, and pull the chair in if need be"),
)
POSTURE = Option(
    "posture",
    Choice(_SITTING_POSTURES),
    "auto",
    "Posture",
    "How to sit",
    source=Source.SCENE,
    is_frequent=True,
    presets_steps=True,
)
SLOT = Option(
    "slot",
    Whole(0, 999, usual_most=9),
    0,
    "Place",
    "Which of the furniture's places to take, counted from 1. 0 takes the best that is free",
    source=Source.SCENE,
    is_frequent=True,
    presets_steps=True,
)


@dataclass(frozen=True, kw_only=True)
class Sit(SkillThatWalks):
    """Walk up to the target, find a place on it, and sit down."""

    kind = "sit"
    title = "Sit"
    icon = "TRIA_DOWN_BAR"
    verb = "Sit On"
    panel = ("posture", "slot")
    sits_on_its_target = True

    target: Place = SEAT.needed()
    posture: str = POSTURE.optional()
    slot: int = SLOT.optional()


_LYING_POSTURES = (
    Item("back", "On the Back", "Lie on the back"),
    Item("left", "On the Left", "Lie on the left side"),
    Item("right", "On the Right", "Lie on the right side"),
)


@dataclass(frozen=True, kw_only=True)
class LieDown(SkillThatWalks):
    """Walk up to the target, sit on its edge, and lie down with the head at the head end."""

    kind = "lie_down"
    title = "Lie Down"
    icon = "NOCURVE"
    verb = "Lie Down On"
    panel = ("lying_posture",)

    target: Place = TARGET.but(parameter="place", tip="What to lie on: a bed, a sofa or the floor").needed()
    posture: str = POSTURE.but(
        type=Choice(_LYING_POSTURES), default="back", tip="How to lie", setting="lying_posture"
    ).optional()


@dataclass(frozen=True, kw_only=True)
class StandUp(Skill):
    """Get up from sitting or lying, and push a chair back from its table first."""

    kind = "stand_up"
    title = "Stand Up"
    icon = "TRIA_UP_BAR"

    seconds: float | None = LENGTH.optional()
    arrive: int | None = ARRIVE.optional()
    style: str | Style = STYLE.optional()
    planner: str = PLANNER.optional()


PART = TARGET.but(parameter="part", tip="The door, the drawer or the lid")
ONE_HAND = HAND.but(tip="The hand that moves it")
AMOUNT = Option(
    "amount",
    Amount(0.05, 1.0, "of its range"),
    1.0,
    "Amount",
    "How far to open it, as a share of its range",
    source=Source.SCENE,
    is_frequent=True,
    presets_steps=True,
)


@dataclass(frozen=True, kw_only=True)
class Open(SkillThatWalks):
    """Walk up to a door, a drawer or a lid, and open it."""

    kind = "open"
    title = "Open"
    icon = "FULLSCREEN_ENTER"
    moves_its_target = True

    target: Place = PART.needed()
    amount: float = AMOUNT.optional()
    hand: str = ONE_HAND.optional()


@dataclass(frozen=True, kw_only=True)
class Close(SkillThatWalks):
    """Walk up to a door, a drawer or a lid, and shut it."""

    kind = "close"
    title = "Close"
    icon = "FULLSCREEN_EXIT"
    moves_its_target = True

    target: Place = PART.needed()
    hand: str = ONE_HAND.optional()
