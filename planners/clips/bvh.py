"""Read a BVH file straight into a recording. Blender's importer takes ten times as long, to key what is thrown away."""

import json
import re
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from .recording import MOST_FRAMES, Recording, Unfit

Z_UP = rotations.frame(rotations.from_vector(np.pi / 2 * rotations.X), np.zeros(3))  # the format's own is Y
CHANNELS = tuple(axis + kind for kind in ("position", "rotation") for axis in "xyz")
_MOTION = re.compile(r"^\s*MOTION\s+Frames:?\s*(\d+)\s+Frame\s+Time:?\s*(\S+)", re.IGNORECASE | re.MULTILINE)


class Joint(NamedTuple):
    name: str
    parent: int
    offset: list[float]
    channels: list[int]


def read_bvh(data: bytes, finest: float, rate: float | None = None) -> Recording:
    """With poses no closer than `finest` seconds. `rate` overrules the file's. Raises `Unfit`."""
    text = data.decode(json.detect_encoding(data), "replace").replace("\r", "\n").rstrip("\x00\x1a\n ")
    if not re.search(r"\d\.\d", text):  # written in a language that has decimal commas
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    if not (motion := _MOTION.search(text)):
        raise Unfit("cannot be read as BVH: it has no MOTION part that gives its frames and their time")
    try:
        joints = _joints(text[: motion.start()])
        interval, values = float(motion[2]), np.array(text[motion.end() :].split(), float)
    except ValueError as error:
        raise Unfit(f"cannot be read as BVH: {error}") from None
    count, width = int(motion[1]), sum(len(joint.channels) for joint in joints)
    # Some programs count one frame too many or too few.
    if not width or len(values) % width or abs(len(values) // width - count) > 1:
        raise Unfit(
            f"cannot be read as BVH: it has {len(values):,} numbers for {count:,} frames of {width} channels. "
            "It may have been cut short, so export it again"
        )
    if not 1e-4 < (interval := 1 / rate if rate else interval) <= 1:
        raise Unfit(f"has a frame time of {interval:g} s. Set its rate")
    step = max(int(finest / interval + 0.01), 1)
    if count > step * MOST_FRAMES:
        raise Unfit(f"has more than {MOST_FRAMES:,} frames")
    poses, rest = _poses(joints, values.reshape(-1, width)[::step]), _poses(joints, None)[0]
    names, parents = tuple(joint.name for joint in joints), np.array([joint.parent for joint in joints])
    return Recording(names, parents, rest, poses, step * interval)


def _joints(hierarchy: str) -> list[Joint]:
    joints, within = list[Joint](), list[int | None]()  # None is an end site
    latest: int | None = None
    for word, *rest in filter(None, map(str.split, re.sub("[{}]", "\n\\g<0>\n", hierarchy).splitlines())):
        own = within[-1] if within else None
        match word.upper():
            case "ROOT" | "JOINT":
                latest = len(joints)
                joints.append(Joint(" ".join(rest), -1 if own is None else own, [0, 0, 0], []))
            case "END":
                latest = None
            case "{":
                within.append(latest)
            case "}":
                del within[-1:]
            case "OFFSET" if own is not None:
                x, y, z = map(float, rest)
                joints[own].offset[:] = x, y, z
            case "CHANNELS" if own is not None:
                if unknown := [name for name in rest[1:] if name.lower() not in CHANNELS]:
                    raise ValueError(f"'{joints[own].name}' has a channel '{unknown[0]}'")
                joints[own].channels[:] = [CHANNELS.index(name.lower()) for name in rest[1:]]
    return joints


def _poses(joints: list[Joint], rows: Floats | None) -> Floats:
    """(keys, joints, 3, 4) in the world. Without any rows, the rest pose."""
    count, columns = 1 if rows is None else len(rows), iter(() if rows is None else rows.T)
    poses = np.empty((count, len(joints), 3, 4))
    for number, joint in enumerate(joints):
        local = rotations.frame(np.tile(np.eye(3), (count, 1, 1)), np.tile(joint.offset, (count, 1)))
        for channel, values in zip(joint.channels, columns, strict=False):
            if channel < 3:  # a position takes the place of the offset
                local[:, channel, 3] = values
            else:
                local[..., :3] = local[..., :3] @ rotations.from_vector(
                    np.outer(np.radians(values), np.eye(3)[channel - 3])
                )
        poses[:, number] = rotations.chain(Z_UP if joint.parent < 0 else poses[:, joint.parent], local)
    return poses
