"""What the public functions give back. Imports no numpy."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bpy.types import Action, Collection, Object

    from ..planners.arrays import Floats
    from ..shots.steps import Step


@dataclass(frozen=True)
class Footprint:
    """Where and when a foot lands."""

    side: str
    """Either "L" or "R"."""
    location: tuple[float, ...]
    """The point on the ground under the ankle, in the world. One that is given may be a little above the ground."""
    angle: float = 0.0
    """Radians anticlockwise from pointing along -Y, as an object's rotation about Z is."""
    frame: int | None = None
    """The frame on which the foot lands. None is a natural time after the footprint before."""
    duration: int | None = None
    """Frames until the foot leaves again. None is a natural time, or for ever if it is that foot's last."""


@dataclass(frozen=True)
class SittingPlace:
    """One place to sit on a piece of furniture, or on the ground."""

    number: int
    """The `slot` by which Sit takes it, from 1."""
    location: tuple[float, ...]
    """The point of its surface on which the hips roughly rest, in the world."""
    angle: float
    """The way that the sitter faces, in radians anticlockwise from -Y."""
    height: float
    """Metres above the floor in front of it. It is 0 on the ground."""
    has_back: bool
    """Whether there is a back rest behind it."""
    taken_by: str | None
    """The name of the other character or the object that is on it when the character could arrive, or None."""
    outline: tuple[tuple[float, ...], ...] = field(repr=False)
    """Its four corners in the world, in order round it. The first two are on its front edge."""


@dataclass(frozen=True)
class Finding:
    """Something that is wrong with an animation."""

    kind: str
    """One of "penetration", "self_penetration", "foot_slide", "joint_limit", "pop", "balance" and "effort".

    With a prop it may be "lost_grip", where the hand has left what it holds.
    A last pose is "floating" where its ground moves away, and the user's carried keys are where they walk off it.
    In a crowd it may also be "stuck" or "strain".
    """
    frames: range
    """All the frames on which it is wrong."""
    bone: str
    """The name of the bone that has it worst."""
    obstacle: str | None = None
    """The name of the object that is hit, or of the bone in a self-penetration. The other kinds have none."""
    amount: float = 0.0
    """Metres of depth, of sliding or of a jump or past the feet, radians past a limit, or newton metres too many."""
    frame: int | None = None
    """The frame on which it is worst."""
    where: tuple[float, ...] | None = None
    """The point in the world at which it is wrong, on that frame."""
    character: str | None = None
    """In a crowd: the name of the agent, or "walker" and the number of one that is instanced.

    For a fault in polish: the name of the character.
    """
    prop: str | None = None
    """The name of the held prop, if it is that which collides. The bone is then the hand that holds it."""

    @property
    def fault(self) -> str:
        """What is wrong, in words that leave out the bone and the frames."""
        size = f"{self.amount * 100:.1f} cm"
        texts = {
            "foot_slide": f"slides {size}",
            "joint_limit": f"bends {math.degrees(self.amount):.0f}° too far",
            "pop": f"jumps {size}",
            "balance": f"is off balance, {size} past the feet,",
            "effort": f"needs {self.amount:.0f} N·m more than a person has",
            "lost_grip": f"is {size} out of its grip",
            "floating": f"has lost its ground, {self.obstacle!r}," if self.obstacle else "has no ground under it",
            "stuck": "is stuck",
            "strain": "is strained by its step",
        }
        depth = f"{size} " if self.amount else ""  # that of an object is not measured
        return texts.get(self.kind, f"is {depth}inside {repr(self.obstacle) if self.obstacle else 'the body'}")

    def __str__(self) -> str:
        first, last = self.frames[0], self.frames[-1]
        own = f"'{self.bone}'" if self.character is None else f"'{self.bone}' of '{self.character}'"
        subject = f"'{self.character}'" if self.kind == "stuck" or (self.character and not self.bone) else own
        subject = subject if self.prop is None else f"'{self.prop}' in {own}"
        return f"{subject} {self.fault} on {f'frame {first}' if first == last else f'frames {first} to {last}'}"


@dataclass(frozen=True, eq=False)
class Dynamics:
    """The forces that an animation would take. Each array has a row for each frame, and places are in the world."""

    frames: range
    mass: "Floats"
    """Kilograms, with what it carries."""
    centre_of_mass: "Floats"
    zero_moment_point: "Floats"
    """Where the ground must push. While no foot is down, this and `support` are not numbers."""
    support: "Floats"
    """(frames, corners, 3): the outline of the soles that are down."""
    torques: dict[str, "Floats"]
    """By bone: the newton metres that its joint applies to it, about the world's axes."""


@dataclass(frozen=True)
class Played:
    """What plays over some frames of a motion that uses clips."""

    clip: str | None
    """The clip's name, or None for the built-in gait."""
    frame_start: int
    frame_end: int
    is_mirrored: bool = False
    reason: str = ""
    """Why the gait plays in place of a clip, such as "stairs or a slope"."""


@dataclass(frozen=True)
class Coverage:
    """What a character's clips can do together."""

    clips: tuple[str, ...]
    """The names of the clips that can be used."""
    seconds: float
    transitions: int
    speed: float | None
    """The m/s at which the clips usually travel, which is also the speed of a walk on them."""
    has: tuple[str, ...]
    """The kinds of motion that the clips have.

    The kinds are "walking", "left turns", "right turns", "starts", "stops", "jogging", "ducking", "jumps" and
    "waiting".
    """
    lacks: tuple[str, ...]
    """Which of those kinds they do not have."""
    apart: tuple[str, ...]
    """Clips that are like no other at any moment, so that no transition leads into or out of them."""
    unusable: dict[str, str]
    """For each clip that cannot be used, by its name: why not, in words that complete "The clip ..."."""


@dataclass(frozen=True)
class Take:
    """A motion that has been planned, verified and keyed."""

    frame_start: int
    frame_end: int
    action: "Action | None"
    """The character's action, which holds this motion and those before it."""
    actions: dict[str, "Action"]
    """Every action that was written, by the name of its object."""
    events: dict[str, int] = field(default_factory=dict)
    """The frames of what happens on the way. A reach has none."""
    steps: tuple[Footprint, ...] = ()
    """Footfalls. A reach has none."""
    unresolved: tuple[Finding, ...] = ()
    """What a repair could not put right, or a clip runs into.

    Any other motion is clear, or is refused. It lists only what comes after it: something that runs into its last pose
    whatever the timing, and what the user's own later keys hit where they now play.
    """
    messages: tuple[str, ...] = ()
    """What else the user should know, such as that a roadmap had to be built again."""
    explored: "Floats | tuple[()]" = field(default=(), repr=False, compare=False)
    """(lines, points, 3) in the world: where the searches tried taking the hands or feet."""
    grip: int | None = None
    """The number of the grip that a pick-up used, unless an empty set it."""
    clips: tuple[Played, ...] = ()
    """Which clip plays when, if it uses any."""


@dataclass(frozen=True)
class StepState:
    """How a step of the shot stands."""

    character: str
    number: int
    """Its place in its character's list, from 1."""
    step: "Step"
    state: str
    """One of "planned", "new", "out_of_date" and "failed"."""
    reason: str = ""
    """Why it failed, or what has changed since it was planned. A locked step has one too, and stays "planned"."""
    status: str | None = None
    """The status of its `PlanError` if it failed, or "bad_input" for a new step that lacks something."""
    is_frozen: bool = False
    """A lock keeps its keys as they are, or they are in an NLA strip that cannot be planned in."""
    frame_start: int | None = None
    """Both frames are None if the step has no keys."""
    frame_end: int | None = None
    events: dict[str, int] = field(default_factory=dict)
    footfalls: tuple[Footprint, ...] = field(default=(), repr=False)
    path: tuple[tuple[float, ...], ...] = field(default=(), repr=False)
    """The path of the hips in the world, with about four points a second."""
    is_polished: bool = False
    """The user has changed keys inside it, and that is laid on each new plan of it."""
    plays_polish: bool = True
    """Its polish is not muted."""
    frame_onset: int | None = None
    """The frame from which its `seconds` count. That is `frame_start`, unless it first waits, as for its Start."""
    turning: int = 0
    """The frames that a Look At takes to turn to its target, which come on top of its `seconds`."""


@dataclass(frozen=True)
class StepBar:
    """A step as the Timeline shows it. One that is yet to be planned has the frames that it is expected to get."""

    character: str
    number: int
    title: str
    state: str
    """As in `StepState`."""
    frame_start: int
    """The frame on which it begins, after any wait for its Start."""
    frame_end: int
    edges: tuple[str, ...]
    """Those of "START" and "END" that can be dragged."""


@dataclass(frozen=True)
class Shot:
    """All the characters' steps, in the order of their priority."""

    frame_start: int | None
    """Both frames are None if nothing has been planned."""
    frame_end: int | None
    steps: tuple[StepState, ...]
    planned: tuple[tuple[str, int], ...] = ()
    """The character and the number of each step that `plan_shot` has just planned."""
    messages: tuple[str, ...] = ()
    unresolved: tuple[Finding, ...] = ()
    """What `plan_shot` has found to run into a last pose, or into the user's own keys where those now play."""


@dataclass(frozen=True)
class Version:
    """A kept version of the shot, or of one step."""

    name: str
    is_showing: bool
    """It was kept or switched to last, so the present state goes into it at the next switch."""


@dataclass(frozen=True)
class Crowd:
    """A crowd as it has been keyed."""

    frame_start: int
    frame_end: int
    agents: tuple["Object", ...]
    """The armatures, in the order of their numbers. Instanced walkers have none."""
    unresolved: tuple[Finding, ...]
    """Who is stuck, and what is hit, among those who have just been planned."""
    collection: "Collection"
    """The collection that holds all of the crowd."""
    walkers: int = 0
    """How many of the people are instanced."""
    messages: tuple[str, ...] = ()


@dataclass(frozen=True)
class Flock:
    """A flock as it has been keyed."""

    frame_start: int
    frame_end: int
    members: tuple["Object", ...]
    collection: "Collection"
    unresolved: tuple[Finding, ...] = ()
    """Members that a moving object hits, or that end up shut off from the leader. These findings name no bone."""


@dataclass(frozen=True)
class Clearance:
    """Where a body comes nearest to the scene."""

    metres: float
    frame: int
    bone: str
    obstacle: str


@dataclass(frozen=True)
class RoadmapSummary:
    """A roadmap that has been built and stored on the character."""

    postures: int
    free_edges: int
    blocked_edges: int


@dataclass(frozen=True)
class MovingPart:
    """A door, a drawer or a lid. Places and lengths are in the world, in Blender units, and angles are in radians."""

    object: "Object"
    kind: str  # "hinge" or "slide"
    pivot: tuple[float, ...]  # a point on a hinge's axis
    axis: tuple[float, ...]  # it opens anticlockwise about this direction, or along it
    range: float  # how far it goes from shut to fully open
    opening: float  # how far it is open on the current frame
    handles: tuple[tuple[float, ...], ...]
    goes_with: tuple["Object", ...]  # the loose objects that are fixed to it
    is_passage: bool  # a walk may lead through it
    is_locked: bool
