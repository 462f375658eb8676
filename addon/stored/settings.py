"""Define, register and read the settings that are stored as `Scene.waypose` and `Object.waypose`.

The scene has the sidebar's settings and the shot. An object has its marks and mass and, if it is a rig, its bone map,
joint limits and what the planners have learned. An object has only plain properties and no collections, because only
those can be changed on a library override.
"""

import math
from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)
from bpy.types import Object, PropertyGroup

from ...planners.body.limits import RANGES, JointLimits, title
from ...planners.body.roles import ROLES, SIDE_WORDS, in_words
from ...shots.declaration import Source
from ...shots.edits import EDITS, FRAME_END, FRAME_START
from ...shots.skills import DESTINATION, SKILLS
from . import crowd_properties as crowd
from . import move_properties, part_properties, properties, version_properties
from . import shot_properties as shot
from .bindings import GRIP_EMPTY, Binding, bind, properties_of
from .clip_properties import Entry
from .properties import FIXED, OVERRIDABLE, Group, Properties, group, is_armature

LEARNED = ("roadmap", "attractors")  # the properties in which a rig keeps what the planners have learned
BODY_PART_KINDS = (
    ("auto", "Auto", "Tell from its shape, its weights and its name whether it gives way"),
    ("rigid", "Rigid", "Keep it clear of the scene, as a limb, a helmet or a backpack must be"),
    ("soft", "Gives Way", "Let it brush the scene and the body, as cloth, hair and tails do"),
)


def field(role: str) -> str:
    """Return the name of the property that holds a role's bone: "upper_arm.L" gives "upper_arm_l"."""
    return role.replace(".", "_").lower()


def _bone_table(name: str, tip: str) -> type[PropertyGroup]:
    """Return a property group with a bone's name for each role. The role's words fill the braces in `tip`."""
    return group(
        name,
        {
            field(role): StringProperty(
                name=in_words(role).title(), description=tip.format(in_words(role)), **OVERRIDABLE
            )
            for role in ROLES
        },
    )


_BoneMap = _bone_table("WayposeBoneMap", "The bone that is the {}. If empty, it is found automatically")
_Controls = _bone_table("WayposeControls", "The control to key for the {}. If empty, the bone itself is keyed")
_Limits = group(
    "WayposeLimits",
    {
        name: FloatVectorProperty(
            name=title(name),
            description=item.metadata["tip"],
            size=2,
            default=getattr(JointLimits, name),
            min=-math.pi,
            max=math.pi,
            unit="ROTATION",
            step=100,
            precision=0,
            **OVERRIDABLE,
        )
        for name, item in RANGES.items()
    },
)
_Footprint = group(
    "WayposeFootprint",
    {
        "walker": PointerProperty(name="Walker", description="The character whose footprint this is", type=Object),
        "start": IntProperty(name="Start", description="The first frame of its walk", options=set()),
        "side": EnumProperty(
            name="Foot",
            description="The foot that lands here",
            items=[(side, word.title(), f"The {word} foot") for side, word in SIDE_WORDS.items()],
            options=set(),
        ),
        "frame": IntProperty(name="Lands", description="The frame on which the foot lands", options=set()),
        "duration": IntProperty(
            name="Stays",
            description="Frames until the foot leaves again. At 0 it is a natural time",
            min=0,
            options=set(),
        ),
        "fault": StringProperty(name="Fault", description="Why it could not be taken at the last update"),
    },
)
_Object = group(
    "WayposeObject",
    {
        "version": properties.version_property(),
        "ignore": BoolProperty(
            name="Not an Obstacle", description="Let characters pass through this object", **OVERRIDABLE
        ),
        "soft": BoolProperty(
            name="Soft",
            description="This object and its children give way, as a curtain does. A walk goes round them if that is "
            "not far, and else through them",
            **OVERRIDABLE,
        ),
        "body_part": EnumProperty(
            name="As a Body Part",
            description="Whether this mesh is held clear of the scene when a character wears it",
            items=BODY_PART_KINDS,
            **OVERRIDABLE,
        ),
        "body_parts": StringProperty(description="The marks on bones and vertex groups, as JSON", **OVERRIDABLE),
        "mass": FloatProperty(
            name="Mass",
            description="Kilograms. At 0 it is the rigid body's mass, or else is guessed from the volume",
            min=0,
            soft_max=40,
            step=10,
            **OVERRIDABLE,
        ),
        "upright": BoolProperty(
            name="Keep Upright", description="Do not tip this prop while it is held", default=True, **OVERRIDABLE
        ),
        "intended": StringProperty(description="The findings that are intended, as JSON", **OVERRIDABLE),
        "set_aside": PointerProperty(
            description="The repaired take, while the animation from before is shown",
            type=bpy.types.Action,
            **OVERRIDABLE,
        ),
        "restorations": IntProperty(description="How often its takes have been put back", **OVERRIDABLE),
        "bones": PointerProperty(type=_BoneMap, **OVERRIDABLE),
        "controls": PointerProperty(type=_Controls, **OVERRIDABLE),
        "move": PointerProperty(type=move_properties.OfObject, **OVERRIDABLE),
        "part": PointerProperty(type=part_properties.OfObject, **OVERRIDABLE),
        "footprint": PointerProperty(type=_Footprint),
        "limits": PointerProperty(type=_Limits, **OVERRIDABLE),
        **{name: StringProperty(description=f"The learned {name}, as base64", **OVERRIDABLE) for name in LEARNED},
        **{f"{name}_size": IntProperty(description=f"The size of the {name}", **OVERRIDABLE) for name in LEARNED},
    },
)


def _sidebar_bindings() -> dict[str, Binding]:
    found: dict[str, Binding] = {}
    for request in (*SKILLS.values(), *EDITS):
        for option in request.declared():
            if option.source is Source.SCENE:
                binding = bind(option).as_setting()
                if not option.is_kept_like(found.setdefault(binding.name, binding).option):
                    raise TypeError(
                        f"The `{option.name}` of {request.title} differs from the sidebar's. Give it a `setting`."
                    )
    return found


BINDINGS = _sidebar_bindings()
"""The bindings of the declared options that the sidebar has a setting for, by the name of the setting."""


def _overlay_switches() -> Properties:
    """Return a `show_<name>` switch for each part of the viewport overlay."""
    parts = (
        ("steps", "Steps", "Draw the path and the number of each step of the shot"),
        ("bars", "Step Bars", "Draw the steps in the Timeline and the Dope Sheet, where their ends can be dragged"),
        ("path", "Hand Path", "Draw the path of each planned reach"),
        ("footprints", "Footprints", "Draw the footprints of each planned walk"),
        ("parts", "Moving Parts", "Draw how each door, drawer and lid moves. A locked one is red"),
        ("balance", "Balance", "Draw the centre of mass, the support and the zero-moment point, as last checked"),
        ("search", "Search Tree", "Draw the ways that the last request tried"),
        ("roadmap", "Roadmap", "Draw where the roadmap takes the hand: green is free, red blocked, grey in doubt"),
        ("attractors", "Attractors", "Draw the points that guide the hand, from earlier reaches"),
        ("shapes", "Body Shapes", "Draw the spheres that stand for the character's skin"),
        ("limits", "Joint Limits", "Draw how far the spine, shoulders and wrists may swing"),
        ("obstacles", "Obstacles", "Draw the triangles that the character avoids"),
    )
    off_at_first = ("parts", "search", *LEARNED)
    return {
        f"show_{name}": BoolProperty(name=label, description=tip, default=name not in off_at_first, **FIXED)
        for name, label, tip in parts
    }


_Scene = group(
    "WayposeScene",
    properties.merged(
        properties_of(BINDINGS.values(), FIXED),
        {
            "version": properties.version_property(),
            "character": PointerProperty(
                name="Character",
                description="The armature to animate. If empty, the selected one",
                type=Object,
                poll=is_armature,
            ),
            "target": PointerProperty(
                name="Target",
                description="What to touch, walk to or follow. By default, the selected object or the 3D cursor",
                type=Object,
            ),
            "via": PointerProperty(
                name="Via", description="An object to pass on the way, or a curve to follow", type=Object
            ),
            "via_collection": PointerProperty(
                name="Via All",
                description="A collection of objects to pass on the way, in the order of their names",
                type=bpy.types.Collection,
            ),
            "prop": PointerProperty(
                name="Prop", description="What to pick up. By default, the selected object", type=Object
            ),
            "destination": PointerProperty(name="Destination", description=DESTINATION.tip, type=Object),
            "grip_empty": PointerProperty(name="Grip Empty", description=GRIP_EMPTY, type=Object),
            "partner": PointerProperty(
                name="Partner",
                description="Who carries together with the character. Selected characters join in too",
                type=Object,
                poll=is_armature,
            ),
            "clips": CollectionProperty(type=Entry),
            "active_clip": IntProperty(
                name="Clip", description="The clip whose options are shown", min=0, options=set()
            ),
            "crowd": PointerProperty(type=crowd.Settings),
            "move": PointerProperty(type=move_properties.OfScene),
            "shot": PointerProperty(type=shot.Shot),
            "versions": PointerProperty(type=version_properties.Versions),
            "grow_end": BoolProperty(
                name="Extend Scene",
                description="Move the scene's End later when planned motion would go past it",
                default=True,
                **FIXED,
            ),
            "use_range": BoolProperty(
                name="Set Frames", description="Choose the frames, instead of the scene's", **FIXED
            ),
            **properties_of(map(bind, (FRAME_START, FRAME_END)), FIXED),
            "obstacles": PointerProperty(
                name="Only",
                description="Avoid only this collection, rendered or not. If empty, everything solid that is rendered",
                type=bpy.types.Collection,
            ),
            **_overlay_switches(),
        },
    ),
)
_CLASSES = (  # in the order of registration: a group must come before any that points at it
    _BoneMap,
    _Controls,
    _Limits,
    _Footprint,
    move_properties.OfObject,
    move_properties.OfScene,
    part_properties.OfObject,
    _Object,
    Entry,
    *shot.CLASSES,
    *version_properties.CLASSES,
    *crowd.CLASSES,
    _Scene,
)
_OWNERS: Any = ((Object, _Object), (bpy.types.Scene, _Scene))


def register() -> None:
    """Register the property groups, unless they are registered already.

    The API calls this too, so that scripts see stored settings without enabling the extension.
    """
    if not hasattr(bpy.types.Scene, "waypose"):
        for cls in _CLASSES:
            bpy.utils.register_class(cls)
        for owner, kind in _OWNERS:
            owner.waypose = PointerProperty(type=kind, override={"LIBRARY_OVERRIDABLE"})


def unregister() -> None:
    """Remove the property groups, if they are registered. The stored values stay in the file."""
    if hasattr(bpy.types.Scene, "waypose"):
        for owner, _ in _OWNERS:
            del owner.waypose
        for cls in reversed(_CLASSES):
            bpy.utils.unregister_class(cls)


def of(owner: Any) -> Group:
    """Return the `waypose` settings of an object or a scene, which are registered first if need be."""
    register()
    if linked := owner.override_library and owner.override_library.reference:
        # Blender 5 saves a change inside a group only if the linked object has that group. Reading one makes it.
        for name in ("bones", "controls", "limits", "move", "part"):
            getattr(linked.waypose, name, None)
    return owner.waypose


def is_soft(obj: Object) -> bool:
    """Tell whether the user has marked an object, or one of its ancestors, as soft."""
    return bool(of(obj).soft or (obj.parent and is_soft(obj.parent)))


def mass_of(obj: Object) -> float | None:
    """Return the mass in kilograms that the user has given an object or else its rigid body, or None."""
    mass: float | None = of(obj).mass or (obj.rigid_body.mass if obj.rigid_body else None)
    return mass


def forget(armature: Object) -> None:
    """Delete the roadmap and the attractors that a character has learned."""
    for name in LEARNED:
        of(armature).property_unset(name)
        of(armature).property_unset(f"{name}_size")


def named_bones(table: Group) -> dict[str, str]:
    """Return the filled entries of a bone map or of a table of controls, as a bone's name for each role."""
    return {role: name for role in ROLES if (name := getattr(table, field(role)))}


def joint_limits(armature: Object) -> JointLimits:
    """Return a character's joint limits, with the default for each one that the user has not set."""
    stored = of(armature).limits
    return JointLimits(**{name: tuple(getattr(stored, name)) for name in RANGES if stored.is_property_set(name)})
