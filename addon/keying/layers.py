"""Plan underneath the user's layers, and in a take that has been pushed down into the NLA.

For the length of a request, such a take is the active action again and the layers above it are silent. Nothing else
needs to know of them.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

import bpy
from bpy.types import Action, NlaStrip, Object

from ..stored import records
from . import takes


def has_layers(obj: Object) -> bool:
    """Tell whether any animation of the user's plays over an object's take, or would over a new one."""
    animation = obj.animation_data
    if not animation or records.active(obj):
        return False
    if (found := records.liftable(obj)) is None:
        return records.is_mixed(animation)
    above = animation.nla_tracks[list(animation.nla_tracks).index(found[0]) + 1 :]
    return bool(animation.action or any(track.strips for track in above))


@contextmanager
def beneath(objects: Iterable[Object]) -> Iterator[None]:
    """Within the block, have some objects play their takes as their active actions, with no layer above."""
    with ExitStack() as stack:
        for obj in objects:
            animation = obj.animation_data
            if animation and not animation.use_tweak_mode and (records.liftable(obj) or has_layers(obj)):
                stack.enter_context(_lifted(obj))
        yield


@contextmanager
def _lifted(obj: Object) -> Iterator[None]:
    animation, (track, strip) = obj.animation_data, records.liftable(obj) or (None, None)
    layer, slot = animation.action, animation.action_slot.identifier if animation.action_slot else ""
    playback = {name: getattr(animation, name) for name in takes.PLAYBACK}
    tracks = list(animation.nla_tracks)
    silenced = [other for other in tracks[tracks.index(track) :] if not other.mute] if track else []
    for other in silenced:
        other.mute = True
    if strip:
        take, own = strip.action, strip.action_slot.identifier
        strip.action = None
        takes.assign(animation, take, own, {**takes.PLAYBACK, "action_extrapolation": strip.extrapolation})
    else:
        takes.assign(animation, None, "", takes.PLAYBACK)
    _evaluate(obj)
    try:
        yield
    finally:
        if strip and track and (take := records.active(obj)):
            _put_back(obj, take, strip)
        elif records.active(obj):
            takes.push_to_nla(obj)
        elif track:  # the take has gone, and has given the user's first action back
            silenced.remove(track)
            animation.nla_tracks.remove(track)
            if (original := animation.action) and layer:
                original.use_fake_user = True
        for other in silenced:
            other.mute = False
        if layer or records.active(obj) or not animation.action:
            takes.assign(animation, layer, slot, playback)
        _evaluate(obj)


def _put_back(obj: Object, take: Action, strip: NlaStrip) -> None:
    """Have a strip play an object's active take, over all the frames that this now has."""
    animation = obj.animation_data
    strip.action, strip.extrapolation = take, animation.action_extrapolation
    strip.action_slot = animation.action_slot
    takes.fit_strip(strip)


def _evaluate(obj: Object) -> None:
    obj.update_tag(refresh={"OBJECT", "DATA", "TIME"})
    bpy.context.view_layer.update()
