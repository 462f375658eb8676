"""Define what a take's record says of each motion in it. This module imports no numpy.

The fields of these classes are the file format, so they keep their names. A field whose default is None is left out of
the JSON while it is None. Places and lengths are in the world, in Blender units.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

Rows: TypeAlias = list[list[float]]
"""A two-dimensional array as JSON has it."""

_AT_END = -(2**31)  # stands for a motion's `end` as the default of its `until`


@dataclass(frozen=True)
class HandRecord:
    """The way in which one hand lets go of a prop, which cannot be told from its pose."""

    opened: Rows  # the digits' angles once it has opened
    retreat: list[float]  # the direction in which it withdraws
    fist: Rows | None = None  # the angles to which the digits go back, if the hand holds gear too


@dataclass(frozen=True)
class PickUpRecord:
    """The options of a Pick Up, with which Next Grip plans it again."""

    hand: str
    grip: int  # the grip's rank, or -1 if an empty set it
    destination: str | Sequence[float] | None
    approach: bool
    arrive: int | None
    style: dict[str, float]
    travel: str
    planner: str
    seed: int
    frame: int
    seconds: float | None = None


@dataclass(frozen=True)
class GraspRecord:
    """The moment at which a character takes hold of a prop."""

    frame: int
    token: str  # the prop's own record lists it too, so either object may be renamed
    prop: str  # the prop's name at that time
    carriers: int  # how many characters hold it together
    grip: int  # the kind of grip
    rest: list[float]  # the prop's rotation as it lay, row by row
    hands: dict[str, HandRecord]  # by side
    riders: list[str] | None = None  # the names of the unattached objects that lie on it
    request: PickUpRecord | None = None  # the Pick Up that made this grasp, if one did
    slides: bool | None = None  # the prop is a chair or a moving part, and so is no load of the hand


@dataclass(frozen=True)
class ReleaseRecord:
    """The moment at which a character lets go of the prop that it took with the same token."""

    frame: int
    token: str


@dataclass(frozen=True)
class GripRecord:
    """The constraint by which a prop follows a hand during one hold."""

    name: str  # the constraint's
    character: str  # the armature's name at that time
    bone: str
    inverse: Rows  # the inverse of the bone's world matrix as the grip began


@dataclass(frozen=True)
class Exits:
    """The frames on which the next step may take over from a step."""

    end: int  # the frame on which the step comes to rest
    early: int | None = None  # a frame after its last footfall, or once its hand is free
    goal: list[float] | None = None  # the point at which its walk ends
    strides: list[int] | None = None  # frames in mid-stride, before its walk slows down
    heading: list[float] | None = None  # the x and y of the direction in which it walks there


@dataclass(frozen=True)
class Basis:
    """The state of the shot and the scene in which a step was planned. A change to it puts the step out of date."""

    serial: int  # a number that is higher for steps that were planned later
    options: int  # a checksum of its options
    subjects: list[int]  # the checksums of its performer and of the objects that it names: see `scene.fingerprint`
    nearby: dict[str, str]  # the names of the obstacles near its course, by their checksums
    previous: int  # the uid of the step before, or 0
    after: list[list[int]]  # the uid and the serial of each step on which it depends
    ignored: list[int]  # the uids of the first steps of the characters that were left to avoid it
    exits: Exits
    aim: int = 0  # a checksum of the destination for which a grip was chosen
    by_hand: bool = False  # it was planned by a single button
    controls: int = 0  # a checksum of its clips' modifiers, constraints, strips and drivers, or 0 if none was noted
    rig: int = 0  # a checksum of the joint limits and the bone map, or 0 if none was noted
    easing: dict[str, int] | None = None  # of the keyed objects that it names or passes: see `SceneFingerprint.easing`
    seconds: float | None = None  # the step's option, which the checksum cannot give back once that has been changed
    parts: int | None = None  # a checksum of the marks of the doors, drawers and lids that it moves


@dataclass
class MotionRecord:
    """One motion of a take, over the frames from `start` to `end`."""

    kind: str
    start: int
    end: int
    until: int = _AT_END  # the last frame that was keyed for it, which is later if it blends into the user's keys
    is_cut: bool | None = None  # it ends while still moving
    paths: list[Rows] | None = None  # the paths of its hands or feet, for the overlay

    # Roughly where the performer is. A held prop, a wheel and a rider have none of these.
    course: Rows | None = None  # rows of a frame and the place of the hips or the middle, a few for each second
    girth: float | None = None  # all of the performer lies within this distance of the course
    size: float | None = None  # the length that is to this performer what a metre is to an adult

    # Its place in the shot.
    step: int | None = None  # the uid of the step that it is a part of
    basis: Basis | None = None  # only the first motion of a step has it
    is_polished: bool | None = None  # the step's polish is laid on its keys

    # A walk, or a clip.
    steps: list[list[Any]] | None = None  # its footfalls, each as the fields of `Footprint`
    sole: list[float] | None = None  # the distances from the ankle to the heel and to the tip, and the width
    speed: float | None = None
    style: dict[str, float] | None = None
    seed: int | None = None
    travel: str | None = None
    clips: list[list[Any]] | None = None  # the clips that play, each as the fields of `Played`

    moments: dict[str, int] | None = None  # the frames of its other events by their names, such as "seated"

    # The handling of a prop. A character has the first two, and the prop or its rider the others.
    grasp: GraspRecord | None = None
    release: ReleaseRecord | None = None
    token: str | None = None
    rider: str | None = None  # the name by which the grasp knows this rider
    grip: GripRecord | None = None  # None if the path of the prop is baked into its keys

    # A moved object with something on it has a `cargo`, and what rides on it has the same text as its `mark`.
    cargo: str | None = None
    mark: str | None = None

    # The user's own keys.
    passage: int | None = None  # the number of the passage that plays
    shift: int = 0  # the frames by which it plays later than it was keyed
    is_stored: bool | None = None  # for a patch, whether a passage has a copy of what it changed

    def __post_init__(self) -> None:
        if self.until == _AT_END:
            self.until = self.end

    @property
    def events(self) -> dict[str, int]:
        """The frames of the motion's events by their names, unless it was cut short before them.

        The grasp and the release of a chair or a door are only means to an end, and count only among the `moments`.
        """
        handled = {} if self.grasp and self.grasp.slides else {"grasp": self.grasp, "release": self.release}
        frames = {name: moment.frame for name, moment in handled.items() if moment} | (self.moments or {})
        return {name: frame for name, frame in frames.items() if frame <= self.end}


def from_json(stored: dict[str, Any]) -> MotionRecord:
    """Return the record of a motion from its parsed JSON. Raises `TypeError` or `KeyError` if that is damaged."""
    nested: dict[str, Any] = {}
    if "basis" in stored:
        nested["basis"] = Basis(**stored["basis"] | {"exits": Exits(**stored["basis"]["exits"])})
    if "grasp" in stored:
        grasp = stored["grasp"]
        hands = {side: HandRecord(**grasp["hands"][side]) for side in grasp["hands"]}
        request = PickUpRecord(**grasp["request"]) if "request" in grasp else None
        nested["grasp"] = GraspRecord(**grasp | {"hands": hands, "request": request})
    if "release" in stored:
        nested["release"] = ReleaseRecord(**stored["release"])
    if "grip" in stored:
        nested["grip"] = GripRecord(**stored["grip"])
    return MotionRecord(**stored | nested)


def to_json(record: Any) -> dict[str, Any]:
    """Return the fields of one of these records as they are stored. This is the `default` for `json.dumps`."""
    stored = {
        item.name: value
        for item in fields(record)
        if (value := getattr(record, item.name)) is not None or item.default is not None
    }
    if isinstance(record, MotionRecord) and record.passage is None:
        del stored["shift"]
    return stored
