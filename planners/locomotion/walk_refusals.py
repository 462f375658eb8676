"""Word the refusals of a walk, each with its cause and what the user can do about it."""

from ..arrays import Floats
from ..errors import PlanError
from ..manipulation.settling import was_buried
from ..motion.verify import Collision
from .platforms import MissingGround
from .start import WalkStart
from .synthesis import JointStrain


class OffBalance(PlanError):
    """A refusal because the stride that is under way cannot be taken over on this key."""

    is_buried = False  # whether that stride has a foot in the ground, which playing it on would show


class PlatformMissed(PlanError):
    """A refusal because a mover that the route leads over does not stand still at the right time."""


def off_balance(start: WalkStart, cause: str, where: Floats) -> OffBalance:
    """Return the refusal for a stride that cannot be taken over. The `cause` is a clause."""
    text = f"From the stride that is under way, {cause}. Start a few frames earlier or later."
    refusal = OffBalance("start_blocked", text, where)
    refusal.is_buried = was_buried(start.planning_scene.frames, start.initial_stance.frames, start.space.size)
    return refusal


def in_the_way(name: str, where: Floats) -> PlanError:
    """Return the refusal for a mover that blocks the route."""
    advice = "Have it stay out of the way for longer, start at another frame, or exclude it from the obstacles"
    return PlanError("no_route", f"'{name}' moves into the way. {advice}.", where)


def platform_missed(fall: MissingGround) -> PlatformMissed:
    """Return the refusal for a platform that is not under the feet when they need it."""
    return PlatformMissed(
        "no_route",
        f"The way leads over {fall.struck}, which moves, and {fall.time:.1f} s after the start it would not be under "
        "the character's feet. Have it stand still for longer, or start at another frame.",
        fall.where,
    )


def refusal_for_fault(hit: Collision) -> PlanError:
    """Return the refusal for a collision or a strain that no attempt could avoid."""
    advice = "Clear the way, or exclude that object from the obstacles" if hit.obstacle else "Give it more room there"
    if isinstance(hit, JointStrain):
        advice = "Lower the speed, or choose a goal with evener ground on the way"
    text = f"Found no way there: {hit.time:.1f} s after the start {hit.in_words}. {advice}."
    return PlanError("no_route", text, hit.where)
