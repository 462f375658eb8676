"""The skills that key a motion, and the whole requests that fit each into the animation round it."""

from functools import partial

from . import between, handling, idling, moving, reaching, teaming, walking
from .clips import playing
from .heeding import Skill, reseeded
from .sequencing import character, movable, sequenced, team

SKILLS: dict[str, Skill] = {
    "walk": walking.walk,
    "reach": reaching.reach,
    "relax": reaching.relax,
    "pick_up": handling.pick_up,
    "put_down": handling.put_down,
    "carry_together": teaming.carry_together,
    "wait": idling.wait,
    "look_at": idling.look_at,
    "play_clip": playing.play_clip,
    "move": moving.move,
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
next_grip = sequenced(handling.next_grip, character, may_wait=False)
update_walk = sequenced(walking.update_walk, character, may_wait=False)
stay = sequenced(moving.wait, movable, may_wait=False)
in_between = partial(reseeded, between.in_between)
