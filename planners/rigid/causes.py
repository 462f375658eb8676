"""Why no way was found for an object."""

import numpy as np

from ..errors import PlanError, unless_refused
from ..geometry import rotations
from ..geometry.rotations import length
from ..progress import Progress
from . import piano
from .grounding import climbing
from .stage import EXCLUDE, Stage
from .words import CAR, STEERINGS

SAMPLES = 1500  # in which a car that could also slide must find a way, for its radius to be blamed


def no_route(stage: Stage, rng: np.random.Generator, progress: Progress) -> PlanError:
    move = stage.move
    if move.motion == CAR:
        with unless_refused():
            piano.search(stage.space, stage.start, stage.goals, "auto", SAMPLES, rng, progress)
            text = f"'{move.name}' fits on the way to its goal, but no way was found with a turning radius of "
            text += f"{move.radius:.3g} m. Lower the radius, give it more room, or try another seed."
            text += " The ground may also be too rough for it." * stage.space.is_draped
            text += " Closed Form is the steering that suits tight places." * (move.steering in STEERINGS[2:])
            return PlanError("no_route", text, move.goal)
    share, cause = stage.space.free_share(stage.start, stage.goals[0]), ""
    where = stage.start + share * (stage.goals[0] - stage.start)
    advice = f"Widen the opening, go there in several moves, try another seed, {EXCLUDE}."
    if share < 1 and (struck := stage.struck()):
        heights = rotations.place(move.frame, move.solid.corners)[:, 2]
        tree, cause = stage.space.scenery, f": {struck} is in the way"
        theirs = tree.triangles[tree.owners == tree.owners[stage.space.fit.struck[0]], 2::3]
        if move.is_grounded and theirs.max() < heights.min() + 0.25 * np.ptp(heights):
            advice = f"{climbing(move)} Give it a ramp, {EXCLUDE}."
        elif length(where - stage.start) < 0.05 * stage.space.fit.reach and theirs.min() > heights.mean():
            advice = f"If it is to come along, parent it to '{move.name}'."
    elif share < 1:
        cause, advice = ": the ground ends on the way", "Bridge the gap, or move it freely."
    return PlanError("no_route", f"Found no way for '{move.name}' to its goal{cause}. {advice}", where[:3])
