"""Keep the shot or one of its steps as a version, and switch between versions without planning.

One version is *showing*: the one that was last kept or switched to. Switching stores the present state in it.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from bpy.types import Object

from ...planners.errors import PlanError
from ..keying import backup
from ..keying.backup import restored_on_failure
from ..results import Shot, Version
from ..stored import footprints, keyed_steps, lookup, records
from ..stored.properties import Group
from ..stored.property_values import PropertyValues, read_all, write_all
from . import editing, markers, storage, version_contents, version_fit, version_list
from .status import ShotStatus, StepStatus
from .storage import ListedStep
from .version_contents import ANIMATION, KeptAnimation

NO_EFFECT_ON_KEYS = ("name", "locked", "refusal")  # the properties of a stored step that planning does not go by
NO_FIT = "{} has no kept keys that fit the shot. Press Plan Shot."
UNFIT = 0  # stands for the checksum of a step's options while its keys are those of another version


def keep_version(step: ListedStep | None, name: object = None) -> Version:
    """Keep the present state of a step, or of the shot, as a new version, which is then showing."""
    name = version_list.free_name(step, name)
    if not (objects := version_contents.prepare()) and not any(storage.cast().values()):
        raise lookup.bad("There is nothing to keep yet. Add a step, or plan a motion.")
    version_contents.store(version_list.add(step, name), _present(step, objects))
    version_list.mark_showing(step, name)
    _remove_orphans()
    return Version(name, True)


def remove_version(step: ListedStep | None, name: object) -> None:
    """Remove a version and its keys. The shot stays as it is, even if that version is showing."""
    _remove(version_list.named(step, name).uid)
    _remove_orphans()


def switch_version(step: ListedStep | None, name: object) -> Shot:
    """Bring a version of a step or of the shot back, and return the state of the shot.

    The present state is stored in the version that was showing. It becomes a new version if none was showing, or if
    that is the very version to bring back.
    """
    target = version_list.named(step, name)
    with version_contents.opened(target) as kept:
        objects = version_contents.prepare(kept)
        messages = _switch_step(step, target, objects, kept) if step else _switch_shot(target, objects, kept)
    markers.refresh()
    return replace(ShotStatus().summary(), messages=tuple(messages))


def _switch_shot(target: Group, objects: list[Object], kept: Mapping[Object, KeptAnimation]) -> list[str]:
    """Bring back the keys, the lists and the seed of a version of the shot. Return messages for the user."""
    contents, left = version_contents.read(target), version_list.showing(None)
    if left == target and _has_lists_of(contents) and version_fit.is_unchanged(objects, kept):
        return []
    with _leaving(None, objects, True) as (present, _):
        version_contents.play(objects, kept)
        _set_lists(contents)
    for one in (one for one in version_list.kept() if one.step):
        one.is_showing = one.uid in contents["showing"]
    _hide_footprints(objects)
    return _hand_over(None, None if left == target else left, target.name, present)


def _switch_step(
    step: ListedStep, target: Group, objects: list[Object], kept: Mapping[Object, KeptAnimation]
) -> list[str]:
    """Bring back the options of a version of a step, and its keys if they fit. Return messages for the user."""
    editing.require_unlocked(step.performer, step.number + 1)
    contents, left, was_unfit = version_contents.read(target), version_list.showing(step), _is_unfit(step)
    is_again = left == target and _options(read_all(step.item)) == _options(contents["step"])
    if is_again and not was_unfit and not version_fit.has_other_keys(step, kept):
        return []
    if (left == target and not (is_again and was_unfit)) or _would_lose_edits(step, left):
        left = None
    keeps_keys = left is None or not was_unfit  # another version's keys must not replace those of `left`
    with _leaving(step, objects, keeps_keys) as (present, restore):
        if not (fits := _show_step(step, contents, objects, kept, keeps_keys)):
            restore()
    if fits:
        _hide_footprints(objects)
    elif is_again:  # there is nothing to bring back
        _set_lists(present)
        version_contents.discard(present[ANIMATION])
        return [NO_FIT.format(step.label)] if was_unfit else []
    else:
        _outdate(step)
    target.is_waiting = not fits
    if not keeps_keys:
        present = version_contents.read(left) | {"step": present["step"]}
    return ([] if fits else [NO_FIT.format(step.label)]) + _hand_over(step, left, target.name, present)


@contextmanager
def _leaving(
    step: ListedStep | None, objects: list[Object], keeps_keys: bool
) -> Iterator[tuple[dict[str, Any], Callable[[], None]]]:
    """Give a block the present state as a version's contents, and a function that restores the takes.

    If the block raises, the takes and the lists are restored, and those contents are discarded.
    """
    version_contents.require_applied_footprints(objects)
    present = _present(step, objects if keeps_keys else [])
    try:
        with restored_on_failure(objects) as restore:
            yield present, restore
    except BaseException:
        _set_lists(present)
        version_contents.discard(present[ANIMATION])
        raise


def _hand_over(step: ListedStep | None, left: Group, name: str, contents: dict[str, Any]) -> list[str]:
    """Store some contents in the version that was `left`, or else in a new one, and mark another as showing.

    Return messages for the user.
    """
    stored = left or version_list.add(step, version_list.free_name(step))
    version_contents.store(stored, contents)
    version_list.mark_showing(step, name)
    return [] if left else [f"What was showing has been kept as '{stored.name}'."]


def _hide_footprints(objects: list[Object]) -> None:
    for armature in (obj for obj in objects if obj.pose):
        footprints.hide(armature)


def _present(step: ListedStep | None, objects: list[Object]) -> dict[str, Any]:
    """Return the contents of a version of a step or of the shot as it is now. Their keys are the file format."""
    shot = storage.shot()
    found = {"cast": [read_all(role) for role in shot.cast], "seed": shot.seed}
    if step is None:
        found["showing"] = [one.uid for one in version_list.kept() if one.step and one.is_showing]
    else:
        status = ShotStatus().by_uid[step.uid]
        found |= {"step": read_all(step.item), "is_keyed": bool(status.keyed), "is_planned": _is_planned(status)}
    return found | {ANIMATION: version_contents.shelved(objects)}


def _is_planned(status: StepStatus) -> bool:
    """Tell whether a step has keys that are up to date, whether or not it is locked."""
    return bool(status.keyed and status.is_up_to_date and not status.reason)


def _has_lists_of(contents: dict[str, Any]) -> bool:
    """Tell whether the shot has the lists and the seed of a version."""
    now, then = (
        [(role.get("character"), role.get("steps")) for role in cast]
        for cast in (map(read_all, storage.shot().cast), contents["cast"])
    )
    return bool(now == then and storage.shot().seed == contents["seed"])


def _set_lists(contents: dict[str, Any]) -> None:
    """Give the shot the lists and the seed of a version. The list of a deleted performer is left out."""
    shot = storage.shot()
    shot.cast.clear()
    for role in (role for role in contents["cast"] if role.get("character")):
        write_all(shot.cast.add(), role)
    shot.seed = contents["seed"]


def _show_step(
    step: ListedStep,
    contents: dict[str, Any],
    objects: list[Object],
    kept: Mapping[Object, KeptAnimation],
    is_kept: bool,
) -> bool:
    """Give a step a version's options and try its keys. Tell whether they fit; if not, the caller restores the takes.

    `is_kept` says whether the step's present keys are being kept in a version.
    """
    before = ShotStatus().by_uid
    write_all(step.item, contents["step"] | {"uid": step.uid, "locked": False})  # a lock would freeze the wrong keys
    if not contents["is_keyed"] or (fitted := version_fit.fitted(step, objects, kept, is_kept)) is None:
        return False
    version_contents.play(objects, fitted)
    statuses = ShotStatus().by_uid
    own = statuses[step.uid]
    is_no_worse = own.is_frozen and own.reason == before[step.uid].reason  # planning would not change that
    if contents["is_planned"] and not _is_planned(own) and not is_no_worse:
        return False
    then = {item["uid"]: _options(item) for role in contents["cast"] for item in role.get("steps", ())}
    for uid, status in statuses.items():
        follows = status.performer == step.performer and status.listed.number >= step.number
        if _is_planned(before[uid]) and not follows and not _is_planned(status):
            return False
        if status.keyed and status.is_up_to_date and _options(read_all(status.listed.item)) != then.get(uid):
            return False  # those keys lack something that has been stored on the step since
    step.item.locked = contents["step"].get("locked", False)
    return True


def _options(item: PropertyValues) -> PropertyValues:
    """Return those of a stored step's values that decide its keys."""
    return {name: value for name, value in item.items() if name not in NO_EFFECT_ON_KEYS}


def _outdate(step: ListedStep) -> None:
    """Have Plan Shot plan a step again, although its options may be those that its keys were planned with."""
    for take in backup.present(step.performer).copies:
        record = records.record_of(take)
        for motion in record.motions:
            if motion.step == step.uid and motion.basis:
                motion.basis = replace(motion.basis, options=UNFIT)
                records.save(take, record)


def _is_unfit(step: ListedStep) -> bool:
    """Tell whether a step has no keys, or still those of another version than the one that is showing."""
    keyed = keyed_steps.of(step.performer).get(step.uid)
    return keyed is None or keyed.basis.options == UNFIT


def _would_lose_edits(step: ListedStep, left: Group) -> bool:
    """Tell whether a version has edits of the user's that never came back, because its step was planned instead."""
    if left is None or not left.is_waiting or _is_unfit(step):
        return False
    with version_contents.opened(left) as kept:
        return version_fit.has_edits(step, kept)


def _remove(uid: int) -> None:
    kept = version_list.kept()
    place = [one.uid for one in kept].index(uid)
    version_contents.store(kept[place], {ANIMATION: []})
    kept.remove(place)


def _remove_orphans() -> None:
    """Remove the versions of the steps that neither the shot nor any version of it has."""
    uids = {0, *(item.uid for role in storage.shot().cast for item in role.steps)}
    for one in version_list.of(None):
        with suppress(PlanError):  # a damaged version can never bring its steps back
            uids |= {item["uid"] for role in version_contents.read(one)["cast"] for item in role.get("steps", ())}
    for uid in [one.uid for one in version_list.kept() if one.step not in uids]:
        _remove(uid)
