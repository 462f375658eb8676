"""The skills that key a motion, and the whole requests that fit each into the animation round it."""

from functools import partial

from ..skills import carry_together as carry_together_
from ..skills import idle, pick_and_place
from ..skills import in_between as in_between_
from ..skills import move as move_
from ..skills import play_clip as play_clip_
from ..skills import reach as reach_
from ..skills import walk as walk_
from .requests import character, movable, sequenced, team
from .skill_call import Skill, reseeded

SKILLS: dict[str, Skill] = {
    "walk": walk_.walk,
    "reach": reach_.reach,
    "relax": reach_.relax,
    "pick_up": pick_and_place.pick_up,
    "put_down": pick_and_place.put_down,
    "carry_together": carry_together_.carry_together,
    "wait": idle.wait,
    "look_at": idle.look_at,
    "play_clip": play_clip_.play_clip,
    "move": move_.move,
}
"""By the kind of step. Each keys its own frames, and then holds its last pose."""

UNDELAYED = ("wait", "look_at", "play_clip")  # a wait before one of these would change what was asked for


def request(kind: str) -> Skill:
    """Return the whole request for a kind of step."""
    find = {"carry_together": team, "move": movable}.get(kind, character)
    return sequenced(SKILLS[kind], find, may_wait=kind not in UNDELAYED)


walk, reach, relax, wait, look_at = map(request, ("walk", "reach", "relax", "wait", "look_at"))
pick_up, put_down, carry_together = map(request, ("pick_up", "put_down", "carry_together"))
play_clip, move = request("play_clip"), request("move")
next_grip = sequenced(pick_and_place.next_grip, character, may_wait=False)
update_walk = sequenced(walk_.update_walk, character, may_wait=False)
stay = sequenced(move_.wait, movable, may_wait=False)
in_between = partial(reseeded, in_between_.in_between)
