"""The options that skills share. A skill declares one that only it takes beside itself, in `skills.py`."""

from ..planners.body.style import FASTEST, SLOWEST
from .declaration import Option, Source
from .option_types import (
    Amount,
    AnObject,
    APlace,
    CheckedInScene,
    Choice,
    Frame,
    GaitStyle,
    Item,
    Several,
    StartFrame,
    Switch,
    Text,
    Whole,
)

LONGEST_WAIT = 600.0  # seconds, which is also the longest that a reach or a move may be given
LONGEST_LENGTH = 900.0  # seconds that a step may be asked to last, which is as long as a walk or a clip can be

FRAME = Option(
    "frame",
    StartFrame(suggested=1),
    None,
    "Start",
    "The frame to start on",
    unset="it follows the motion before it, or starts on the current frame",
)
SEED = Option(
    "seed", Whole(0, 2**63 - 1), 0, "Seed", "Another number gives another way of doing it", source=Source.SCENE
)
OBSTACLES = Option(
    "obstacles",
    CheckedInScene("A collection"),
    None,
    "Only",
    "Avoid only this collection",
    unset="the scene's setting decides",
    in_steps=False,
    in_operators=False,
)
EXCLUDE = Option("exclude", Several(AnObject()), (), "Ignore", "Objects that are no obstacles to this motion")
PLANNER = Option(
    "planner",
    Choice(
        (
            Item("auto", "Auto", "The fastest planner that uses nothing learned"),
            Item("rrt", "RRT", "Grow one tree from the start. The simplest, and slow to find a goal in a tight place"),
            Item("rrt_connect", "RRT-Connect", "Grow trees from both ends toward each other"),
            Item("sbl", "SBL", "Grow trees from both ends, and check an edge only once it is on a path"),
            Item("prm", "Roadmap", "Use the character's roadmap, and add each reach to it. It is built on first use"),
            Item("attractors", "Attractors", "Be guided by the character's earlier reaches, and remember this one"),
        )
    ),
    "auto",
    "Planner",
    "How to search for a way round things",
    source=Source.SCENE,
    is_advanced=True,
)

TARGET = Option(
    "target", APlace(), None, "Target", "What to touch, walk to or look at", source=Source.TARGET, is_frequent=True
)
PROP = Option("prop", AnObject(), None, "Prop", "The object to take", source=Source.PROP, is_frequent=True)
CHARACTER = Option(
    "character",
    AnObject(),
    None,
    "Character",
    "Who is waited for, or helped",
    source=Source.OTHER_PERFORMER,
    is_frequent=True,
)
HAND = Option(
    "hand",
    Choice(
        (
            Item("auto", "Auto", "Use the nearer hand, or the other if that one cannot"),
            Item("L", "Left", "Use the left hand"),
            Item("R", "Right", "Use the right hand"),
            Item("both", "Both", "Use both hands"),
        ),
        aliases={"left": "L", "right": "R"},
    ),
    "auto",
    "Hand",
    "The hand that reaches, or that holds the prop",
    source=Source.SCENE,
    is_frequent=True,
    presets_steps=True,
)
ALIGN = Option(
    "align",
    Switch(),
    False,
    "Align",
    "Turn the hand to match the target: fingers along its -Y, palm facing its -Z",
    source=Source.SCENE,
)
APPROACH = Option(
    "approach",
    Switch(),
    True,
    "Approach",
    "Step or walk to a good stance first, if the target is not at hand",
    source=Source.SCENE,
    setting="walk_up",
)
LAYER = Option(
    "layer",
    Switch(),
    False,
    "In Passing",
    "Lay the motion over the character's animation, which goes on, so that it reaches or takes in passing",
    source=Source.SCENE,
    in_steps=False,
)
SECONDS = Option(
    "seconds",
    Amount(0.1, LONGEST_WAIT, "seconds"),
    1.0,
    "Seconds",
    "How long to wait, or to keep looking",
    source=Source.SCENE,
    is_frequent=True,
    presets_steps=True,
)
LENGTH = Option(
    "seconds",
    Amount(0.1, LONGEST_LENGTH, "seconds", suggested=2.0),
    None,
    "Seconds",
    "How long it lasts. It is done faster or slower to fit, and spare time is spent idling",
    unset="the pace is a natural one",
    is_frequent=True,
)

ARRIVE = Option(
    "arrive",
    Frame(suggested=48),
    None,
    "Arrive",
    "The frame of arrival",
    unset="the pace is a natural one",
    source=Source.SCENE,
)
SPEED = Option(
    "speed",
    Amount(SLOWEST, FASTEST, "m/s", suggested=1.3),
    None,
    "Speed",
    "Meters per second. Above about 2 it runs",
    unset="the style sets it",
    source=Source.SCENE,
)
STYLE = Option(
    "style",
    GaitStyle(
        (
            Item("neutral", "Neutral", "At ease, and at an ordinary pace"),
            Item("happy", "Happy", "With the chest out, and a bounce even while standing"),
            Item("tired", "Tired", "Slow and slumped, leaning heavily on one leg"),
            Item("brisk", "Brisk", "Quick, and fidgeting when kept waiting"),
            Item("cautious", "Cautious", "Slow and soft on bent knees, and looking about"),
        )
    ),
    "neutral",
    "Style",
    "How the character moves and stands",
    source=Source.SCENE,
    is_frequent=True,
    presets_steps=True,
)
TRAVEL = Option(
    "travel",
    Choice(
        (
            Item("auto", "Auto", "On the root bone if there is one, and else on the hips"),
            Item("root", "Root", "The root bone goes along the ground, as game engines expect"),
            Item("hips", "Hips", "The hips go along, and the root stays behind"),
            Item("object", "Object", "The armature's object goes along the ground, and the bones walk on the spot"),
        )
    ),
    "auto",
    "Travel",
    "What moves across the scene",
    source=Source.SCENE,
    presets_steps=True,
)

# Every step has these two, and no request does.
NAME = Option("name", Text(), "", "Name", "What to call the step in the list and in markers")
LOCKED = Option("locked", Switch(), False, "Locked", "Keep the keys of this step, and of those before it, as they are")
DOORS = Option(
    "doors",
    Choice(
        (
            Item("leave", "Leave Open", "Open the doors that are in the way, and leave them open"),
            Item("close", "Shut Behind", "Open the doors that are in the way, and shut them again"),
            Item("avoid", "Avoid", "Open no door"),
        )
    ),
    "leave",
    "Doors",
    "What to do about shut doors that have been found or marked",
    source=Source.SCENE,
    presets_steps=True,
)
