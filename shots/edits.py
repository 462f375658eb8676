"""The declarations of the requests that work on animation which is there already, and so are no steps of a shot."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..planners.body.roles import LIMBS, in_words
from .declaration import Option, Source
from .option_types import Amount, Choice, Choices, Frame, Item, Switch, Whole
from .options import FRAME, PLANNER, SEED
from .traits import AmongObstacles

FRAME_START = Option("frame_start", Frame(), 1, "From", "The first frame")
FRAME_END = Option("frame_end", Frame(), 250, "To", "The last frame")


@dataclass(frozen=True, kw_only=True)
class InBetween(AmongObstacles):
    """Replace the interpolation between two keyed poses by one that hits nothing."""

    kind = "in_between"
    title = "In-Between"

    frame_start: int = FRAME_START.needed()
    frame_end: int = FRAME_END.needed()
    seed: int = SEED.optional()
    planner: str = PLANNER.optional()


LOCK_FEET = Option(
    "lock_feet",
    Switch(),
    False,
    "Lock Feet",
    "Also find the footfalls, and plant them on the ground",
    source=Source.SCENE,
)
MOVABLE_LIMBS = Option(
    "limbs",
    Choices(tuple(Item(name, in_words(name).title(), f"Repair may move the {in_words(name)}") for name in LIMBS)),
    tuple(LIMBS),
    "Limbs",
    "What Repair may move",
    source=Source.SCENE,
)


@dataclass(frozen=True, kw_only=True)
class Repair(AmongObstacles):
    """Take the collisions out of the character's animation, changing only the limbs and frames that have them."""

    kind = "repair"
    title = "Repair"

    frame_start: int = FRAME_START.needed()
    frame_end: int = FRAME_END.needed()
    lock_feet: bool = LOCK_FEET.optional()
    limbs: Iterable[str] | None = MOVABLE_LIMBS.optional()
    seed: int = SEED.optional()


@dataclass(frozen=True, kw_only=True)
class NextGrip(AmongObstacles):
    """Plan the last Pick Up again with the next best grip. After the last grip comes the first."""

    kind = "next_grip"
    title = "Next Grip"


@dataclass(frozen=True, kw_only=True)
class UpdateWalk(AmongObstacles):
    """Key the walk again on the footprints as they now are. Steps far from a change stay as they were."""

    kind = "update_walk"
    title = "Update Walk"


TOLERANCE = Option(
    "tolerance", Amount(1e-4, 0.1, "metres", step=0.001), 0.01, "Tolerance", "How far a joint may stray, in meters"
)


@dataclass(frozen=True, kw_only=True)
class Simplify(AmongObstacles):
    """Replace the planned keys by a few Bézier keys that are easy to edit, and check the motion again."""

    kind = "simplify"
    title = "Simplify Keys"

    tolerance: float = TOLERANCE.optional()


POSTURES = Option(
    "postures", Whole(10, 10_000), 1000, "Postures", "How many postures a new roadmap has", source=Source.SCENE
)
SAMPLER = Option(
    "sampler",
    Choice(
        (
            Item("coupled", "Coupled", "Whole postures that a person might take"),
            Item("uniform", "Uniform", "Each joint at random within its limits"),
            Item("halton", "Halton", "Each joint by Halton's sequence, which spreads evenly and needs no seed"),
            Item("sobol", "Sobol", "Each joint by Sobol's sequence, which spreads evenly and needs no seed"),
            Item("gaussian", "Near Obstacles", "Coupled postures, half of them close to something (Gaussian sampling)"),
            Item("bridge", "Narrow Passages", "Coupled postures, half of them in tight places (the bridge test)"),
        )
    ),
    "coupled",
    "Sampler",
    "How its postures are drawn",
    source=Source.SCENE,
)


@dataclass(frozen=True, kw_only=True)
class BuildRoadmap(AmongObstacles):
    """Give the character a new roadmap of postures where it stands, for the Roadmap planner to use."""

    kind = "build_roadmap"
    title = "Build Roadmap"

    postures: int = POSTURES.optional()
    sampler: str = SAMPLER.optional()
    frame: int | None = FRAME.optional()
    seed: int = SEED.optional()


EDITS: tuple[type[AmongObstacles], ...] = (InBetween, Repair, NextGrip, UpdateWalk, Simplify, BuildRoadmap)
