"""The clips of a crowd with their options, kept for its updates. Its stored plan has only their names."""

from collections.abc import Sequence

from bpy.types import ID, Collection

from ..clips.clip_list import Clip
from ..stored import lookup
from ..stored.properties import has_custom

CLIPS = "waypose_crowd_clips"  # a custom property of the collection: by index, each `Clip`'s fields that are not None


def store(crowd: Collection, clips: object) -> list[object] | bool | None:
    """Store the `clips` option of a crowd. Return what its plan keeps of that: their sources, True or None.

    True means the Clips list as it is at each update, so nothing is stored for it.
    """
    if not clips:
        return None
    if isinstance(clips, bool):
        return clips
    if isinstance(clips, Collection):
        clips = sorted((obj for obj in clips.all_objects if obj.type == "ARMATURE"), key=lambda obj: obj.name)
    stored = [_fields(clip if isinstance(clip, Clip) else Clip(clip)) for clip in lookup.one_or_several(clips)]
    crowd[CLIPS] = {str(index): fields for index, fields in enumerate(stored)}
    return [fields["source"] for fields in stored]


def restored(crowd: Collection, clips: Sequence[str] | bool | None) -> Sequence[Clip | str] | bool | None:
    """Return the `clips` of a crowd's stored plan with the options that they were given.

    A source that has been deleted is replaced by its name, under which it will be looked for.
    """
    if not has_custom(crowd, CLIPS) or not isinstance(clips, Sequence):
        return clips
    stored = (crowd[CLIPS][str(index)].to_dict() for index in range(len(clips)))
    return tuple(
        Clip(**fields | {"source": fields.get("source") or name, "mirror": bool(fields["mirror"])})
        for fields, name in zip(stored, clips, strict=True)
    )


def _fields(clip: Clip) -> dict[str, object]:
    """Return a clip's fields as values that a custom property can hold."""

    def storable(value: object) -> ID | str:
        return value if isinstance(value, ID) else str(value)

    fields: dict[str, object] = {"source": storable(clip.source), "tags": ",".join(clip.tags)}
    fields["mirror"] = bool(clip.mirror)
    if clip.action is not None:
        fields["action"] = storable(clip.action)
    if clip.rate is not None:
        fields["rate"] = float(clip.rate)
    return fields | {"name": str(clip.name or "")}
