"""The options of requests, as properties that the sidebar and the operators share. Imports no numpy."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from ...planners.body.limits import title
from ...planners.body.roles import LIMBS, in_words
from ...planners.locomotion.style import FASTEST, PRESETS, SLIDERS, SLOWEST, Style
from ...shots.steps import KINDS, LONGEST_WAIT
from ...shots.steps import MOST_GRIPS as MOST_GRIPS

HANDS = (
    ("auto", "Auto", "Use the nearer hand, or the other if that one cannot"),
    ("L", "Left", "Use the left hand"),
    ("R", "Right", "Use the right hand"),
    ("both", "Both", "Use both hands"),
)
GRIP_EMPTY = "An empty that sets the grip: the palm goes there, with the fingers along its -Y and facing its -Z"
DESTINATION = "Where the prop is to go: an empty, or a surface. The grip is chosen to be free there too"
PLANNERS = (
    ("auto", "Auto", "The fastest planner that uses nothing learned"),
    ("rrt", "RRT", "Grow one tree from the start. The simplest, and slow to find a goal in a tight place"),
    ("rrt_connect", "RRT-Connect", "Grow trees from both ends toward each other"),
    ("sbl", "SBL", "Grow trees from both ends, and check an edge only once it is on a path"),
    ("prm", "Roadmap", "Use the character's roadmap, and add each reach to it. It is built on first use"),
    ("attractors", "Attractors", "Be guided by the character's earlier reaches, and remember this one"),
)
SAMPLERS = (
    ("coupled", "Coupled", "Whole postures that a person might take"),
    ("uniform", "Uniform", "Each joint at random within its limits"),
    ("halton", "Halton", "Each joint by Halton's sequence, which spreads evenly and needs no seed"),
    ("sobol", "Sobol", "Each joint by Sobol's sequence, which spreads evenly and needs no seed"),
    ("gaussian", "Near Obstacles", "Coupled postures, half of them close to something (Gaussian sampling)"),
    ("bridge", "Narrow Passages", "Coupled postures, half of them in tight places (the bridge test)"),
)
SEARCHES = (
    ("auto", "Auto", "Motion Graph, then Random Cuts for a tag, and Behaviors to duck, jump or wait"),
    ("graph", "Motion Graph", "Branch and bound along the route, with a blend at each transition"),
    ("hubs", "Snap-Together", "The same over hub poses, through which the clips join without a blend"),
    ("cuts", "Random Cuts", "Mutate whole paths over a hierarchy of cuts. The seed varies the result"),
    ("behaviours", "Behaviors", "A* over place, heading, time and behavior, free of the route"),
)
TRAVELS = (
    ("auto", "Auto", "On the root bone if there is one, and else on the hips"),
    ("root", "Root", "The root bone goes along the ground, as game engines expect"),
    ("hips", "Hips", "The hips go along, and the root stays behind"),
    ("object", "Object", "The armature's object goes along the ground, and the bones walk on the spot"),
)
STYLES = (
    ("neutral", "Neutral", "An ordinary walk"),
    ("happy", "Happy", "With a bounce, the chest out and the arms swinging"),
    ("tired", "Tired", "Slow and stooped, with the arms hanging"),
    ("brisk", "Brisk", "Quick, with the elbows bent"),
    ("cautious", "Cautious", "Short soft steps on bent knees"),
    ("custom", "Custom", "As the sliders under Walk say"),
)
POSTURES, MOST_POSTURES = 1000, 10_000


def group(name: str, properties: dict[str, Any]) -> Any:
    return type(name, (bpy.types.PropertyGroup,), {"__annotations__": properties})


def is_armature(_: Any, obj: Any) -> bool:
    return bool(obj.type == "ARMATURE")


def version_property() -> Any:
    # Files that never set it read 1 for ever. A later format must write its number.
    tip = "The version of Waypose's stored settings"
    return IntProperty(name="Format", description=tip, default=1, options={"HIDDEN"})


def request_properties(**options: Any) -> dict[str, Any]:
    """Of a reach."""
    return {
        "hand": hand_property(**options),
        "align": BoolProperty(
            name="Align",
            description="Turn the hand to match the target: fingers along its -Y, palm facing its -Z",
            **options,
        ),
        "approach": BoolProperty(
            name="Approach", description="Step or walk to a good stance first, if the target is not at hand", **options
        ),
    }


def hand_property(**options: Any) -> Any:
    return EnumProperty(
        name="Hand", description="The hand that reaches, or that holds the prop", items=HANDS, **options
    )


def walk_up_property(**options: Any) -> Any:
    tip = "Step or walk to a good stance first, if the prop or its destination is not at hand"
    return BoolProperty(name="Approach", description=tip, default=True, **options)


def turn_property(**options: Any) -> Any:
    tip = "Set the prop down turned about Z as the destination object is"
    return BoolProperty(name="Align", description=tip, **options)


def grip_property(**options: Any) -> Any:
    tip = "Which grip to use: 0 is the best, 1 the next best, and so on"
    return IntProperty(name="Grip", description=tip, min=0, max=MOST_GRIPS, soft_max=9, **options)


def arrival_properties(**options: Any) -> dict[str, Any]:
    return {
        "use_arrive": BoolProperty(
            name="Arrive on Frame",
            description="Choose the frame of arrival, instead of a natural pace",
            **options,
        ),
        "arrive": IntProperty(name="Arrive", description="The frame of arrival", default=48, **options),
    }


def gait_properties(**options: Any) -> dict[str, Any]:
    """How a character walks. Choosing a style sets the sliders, and moving one makes the style Custom."""
    sliders = {
        name: FloatProperty(
            name=title(name),
            description=item.metadata["tip"],
            default=getattr(Style, name),
            min=item.metadata["range"][0],
            max=item.metadata["range"][1],
            subtype="FACTOR",
            update=_name_the_style,
            **options,
        )
        for name, item in SLIDERS.items()
    }
    return {
        "style": EnumProperty(name="Style", description="How it walks", items=STYLES, update=_set_sliders, **options),
        **sliders,
        "travel": EnumProperty(name="Travel", description="What moves across the scene", items=TRAVELS, **options),
    }


def walk_properties(**options: Any) -> dict[str, Any]:
    return {
        "use_speed": BoolProperty(name="Set Speed", description="Choose the speed, instead of the style's", **options),
        "speed": FloatProperty(
            name="Speed",
            description="Meters per second. Above about 2 it runs",
            default=1.3,
            min=SLOWEST,
            max=FASTEST,
            step=10,
            **options,
        ),
        "use_facing": BoolProperty(name="Set Facing", description="Choose the way that it faces at the end", **options),
        "facing": FloatProperty(
            name="Facing", description="Anticlockwise from facing -Y", unit="ROTATION", step=500, precision=0, **options
        ),
    }


def clip_properties(**options: Any) -> dict[str, Any]:
    """Of a walk."""
    tip = "Walk as the clips in the Clips list do, wherever they suit"
    return {
        "use_clips": BoolProperty(name="Walk on Clips", description=tip, **options),
        "search": EnumProperty(name="Clip Search", description="How clips are chosen", items=SEARCHES, **options),
        "tag": StringProperty(
            name="Play Tag", description="Clips with this tag or name must play over some frames", **options
        ),
        "tag_start": IntProperty(name="From", description="The first frame of the tag", default=30, **options),
        "tag_end": IntProperty(name="To", description="The last frame of the tag", default=90, **options),
    }


def tagged_of(options: Any) -> list[tuple[str, int, int]]:
    return [(options.tag, options.tag_start, options.tag_end)] if options.tag.strip() else []


def clip_property(**options: Any) -> Any:
    tip = "An entry of the Clips list, an animated armature, an action, or a BVH, FBX or glTF file"
    return StringProperty(name="Clip", description=tip, **options)


def mirror_property(**options: Any) -> Any:
    return BoolProperty(name="Mirror", description="Play the clip with left and right swapped", **options)


def style_of(options: Any) -> Style:
    """Of the scene's settings or of an operator's."""
    if options.style != "custom":
        return PRESETS[options.style]
    return Style(**{name: round(getattr(options, name), 4) for name in SLIDERS})


_setting_sliders: list[bool] = []


def _set_sliders(options: Any, _: Any) -> None:
    if options.style != "custom" and not _setting_sliders:
        _setting_sliders.append(True)
        try:
            for name in SLIDERS:
                setattr(options, name, getattr(PRESETS[options.style], name))
        finally:
            _setting_sliders.clear()


def _name_the_style(options: Any, _: Any) -> None:
    preset = PRESETS.get(options.style)
    if preset and not _setting_sliders and any(abs(getattr(options, n) - getattr(preset, n)) > 1e-4 for n in SLIDERS):
        options.style = "custom"


def seed_property(**options: Any) -> Any:
    return IntProperty(name="Seed", description="Another number gives another way of doing it", min=0, **options)


def kind_property(**options: Any) -> Any:
    items = [(name, kind.title, kind.tip) for name, kind in KINDS.items()]
    return EnumProperty(name="Do", description="What the character does", items=items, **options)


def seconds_property(**options: Any) -> Any:
    tip = "How long to wait, or to keep looking"
    return FloatProperty(name="Seconds", description=tip, default=1, min=0.1, max=LONGEST_WAIT, step=10, **options)


def start_property(**options: Any) -> Any:
    tip = "The frame to start on. By default, the end of the last planned motion, or the current frame"
    return IntProperty(name="Start", description=tip, **options)


def layer_property(**options: Any) -> Any:
    tip = "Lay the motion over the character's animation, which goes on, so that it reaches or takes in passing"
    return BoolProperty(name="In Passing", description=tip, **options)


def range_properties(**options: Any) -> dict[str, Any]:
    """Of a check or a repair."""
    return {
        "use_range": BoolProperty(
            name="Set Frames", description="Choose the frames, instead of the scene's", **options
        ),
        "frame_start": IntProperty(name="From", description="The first frame", default=1, **options),
        "frame_end": IntProperty(name="To", description="The last frame", default=250, **options),
    }


def repair_properties(**options: Any) -> dict[str, Any]:
    items = [(name, in_words(name).title(), f"Repair may move the {in_words(name)}") for name in LIMBS]
    tip = "Also find the footfalls, and plant them on the ground"
    flags: Any = {"options": {*options["options"], "ENUM_FLAG"}, "default": set(LIMBS)}
    return {
        "lock_feet": BoolProperty(name="Lock Feet", description=tip, **options),
        "limbs": EnumProperty(name="Limbs", description="What Repair may move", items=items, **flags),
    }


def planner_property(**options: Any) -> Any:
    return EnumProperty(name="Planner", description="How to search for a way round things", items=PLANNERS, **options)


def roadmap_properties(**options: Any) -> dict[str, Any]:
    return {
        "postures": IntProperty(
            name="Postures",
            description="How many postures a new roadmap has",
            default=POSTURES,
            min=10,
            max=MOST_POSTURES,
            **options,
        ),
        "sampler": EnumProperty(name="Sampler", description="How its postures are drawn", items=SAMPLERS, **options),
    }
