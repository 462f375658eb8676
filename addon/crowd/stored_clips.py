"""The clips of a crowd, kept for its updates. Its plan has only their names, as a shot file does."""

from typing import Any

import bpy

from ..clips.choice import Clip
from ..stored import lookup

CLIPS = "waypose_crowd_clips"  # of the collection: by index, the fields of each `Clip` that are not None


def store(crowd: Any, clips: Any) -> Any:
    """Gives them as they are in a stored plan. True stays, and means the Clips list as it is at each update."""
    if not clips or isinstance(clips, bool):
        return clips or None
    if isinstance(clips, bpy.types.Collection):
        clips = sorted((obj for obj in clips.all_objects if obj.type == "ARMATURE"), key=lambda obj: obj.name)
    every = [_fields(clip if isinstance(clip, Clip) else Clip(clip)) for clip in lookup.one_or_several(clips)]
    crowd[CLIPS] = {str(index): fields for index, fields in enumerate(every)}
    return [fields["source"] for fields in every]


def restored(crowd: Any, clips: Any) -> Any:
    """Those of its plan, as they were given. A source that has been deleted is looked for by its name."""
    if CLIPS not in crowd:
        return clips
    every = (crowd[CLIPS][str(index)].to_dict() for index in range(len(clips)))
    return tuple(
        Clip(**fields | {"source": fields.get("source") or name, "mirror": bool(fields["mirror"])})
        for fields, name in zip(every, clips, strict=True)
    )


def _fields(clip: Clip) -> dict[str, Any]:
    def kept(value: Any) -> Any:
        return value if isinstance(value, bpy.types.ID) else str(value)

    fields = {"source": kept(clip.source), "tags": ",".join(clip.tags), "mirror": bool(clip.mirror)}
    if clip.action is not None:
        fields["action"] = kept(clip.action)
    if clip.rate is not None:
        fields["rate"] = float(clip.rate)
    return fields | {"name": str(clip.name or "")}
