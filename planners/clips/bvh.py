"""Read a BVH file straight into a `SourceClip`.

Blender's importer takes ten times as long, to make keys that would be thrown away. Programs keep to the format only
loosely, so this accepts all that the importer does: the frames are the rows that are there, whatever the header counts,
and channels that are neither a position nor a rotation are skipped.
"""

import json
import re
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from .source_clip import MOST_FRAMES, SourceClip, UnusableClip

Z_UP = rotations.frame(rotations.from_vector(np.pi / 2 * rotations.X), np.zeros(3))  # BVH has Y up
CHANNELS = tuple(axis + kind for kind in ("position", "rotation") for axis in "xyz")
USUAL_INTERVAL = 1 / 30  # seconds, for a file that gives no frame time, or one that no capture has
SHORTEST_INTERVAL = 1e-4  # seconds

_KEYWORD = r"(?:ROOT|JOINT|End\s+Site|OFFSET|CHANNELS)\b"
_PART = re.compile(
    rf"""(?:\#|//).*
    | \b(?:ROOT|JOINT)\b \s* (?P<name>.{{0,255}}?) \s* \{{ (?=\s*(?:{_KEYWORD}|\#|//))
    | (?P<end>\bEnd\s+Site\b) [^{{]* \{{
    | \bOFFSET \s+ (?P<offset>\S+ \s+ \S+ \s+ [^\s}}]+)
    | \bCHANNELS \s+ \d+ (?P<channels>(?: [^\S\n]+ (?!{_KEYWORD}) \w+ | \s+ [XYZ](?:position|rotation|scale)\b )*)
    | (?P<close>\}})""",
    re.IGNORECASE | re.VERBOSE,
)
_MOTION = re.compile(r"(?:^|(?<=\}))[^\S\n]*MOTION\b(?!\s*\{)", re.IGNORECASE | re.MULTILINE)
_FIELD = re.compile(r"\s*(?!nan\b|inf\b)([a-z][a-z_ \t]*)[:=]?\s*([-+.\d]\S*)?", re.IGNORECASE)  # as "Frames: 60"


class BvhJoint(NamedTuple):
    """One joint of a BVH hierarchy, with its channels' names in lower case. A root's parent is -1."""

    name: str
    parent: int
    offset: list[float]
    channels: list[str]


def read_bvh(data: bytes, finest: float, rate: float | None = None) -> SourceClip:
    """Return the clip in a file's bytes, skipping frames until poses are about `finest` seconds apart.

    `rate`, in frames a second, overrules the file's. Raises `UnusableClip`.
    """
    text = data.decode(json.detect_encoding(data), "replace").replace("\r", "\n").rstrip("\x00\x1a\n ")
    if not re.search(r"\d\.\d", text):  # written in a language that has decimal commas
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    if not (motion := _MOTION.search(text)):
        raise UnusableClip("cannot be read as BVH: it has no MOTION part")
    try:
        joints = _joints(text[: motion.start()])
        count, interval, start = _header(text, motion.end())
        rows = _rows(text[start:], sum(len(joint.channels) for joint in joints), count)
    except ValueError as error:
        raise UnusableClip(f"cannot be read as BVH: {error}".rstrip(".")) from None
    interval = 1 / rate if rate else interval
    is_rate_known = SHORTEST_INTERVAL < interval < 1
    interval = interval if is_rate_known else USUAL_INTERVAL
    step = max(int(finest / interval + 0.01), 1)
    if len(rows) > step * MOST_FRAMES:
        raise UnusableClip(f"has more than {MOST_FRAMES:,} frames")
    poses = _poses(joints, rows[::step])
    rest = _poses(joints, None)[0]
    names = tuple(joint.name for joint in joints)
    parents = np.array([joint.parent for joint in joints])
    return SourceClip(names, parents, rest, poses, step * interval, is_rate_known=is_rate_known)


def _joints(hierarchy: str) -> list[BvhJoint]:
    """Return the joints, parents first. Lines may be broken anywhere between two words."""
    joints: list[BvhJoint] = []
    within: list[int | None] = []  # the joints whose braces are open; None is an end site
    for part in _PART.finditer(hierarchy):
        own = within[-1] if within else None
        match part.lastgroup:
            case "name":
                within.append(len(joints))
                joints.append(BvhJoint(" ".join(part["name"].split()), -1 if own is None else own, [0, 0, 0], []))
            case "end":
                within.append(None)
            case "close":
                del within[-1:]
            case "offset" if own is not None:
                joints[own].offset[:] = map(float, part["offset"].split())
            case "channels" if own is not None:
                joints[own].channels[:] = part["channels"].lower().split()
    if not any(name in CHANNELS for joint in joints for name in joint.channels):
        raise ValueError("it has no joint with a channel for its position or its rotation")
    return joints


def _header(text: str, start: int) -> tuple[int, float, int]:
    """Return the count of frames and the seconds between them, each 0 if it is not given, and where the rows begin."""
    count, interval = 0, 0.0
    while field := _FIELD.match(text, start):
        start = field.end()
        label = field[1].lower()
        value = field[2] or "0"
        if "time" in label:
            interval = float(value)
        elif value.isdecimal():
            count = int(value)
    return count, interval, start


def _rows(text: str, width: int, count: int) -> Floats:
    """Return (frames, channels). A frame is a line, unless the header's count shows that the lines break elsewhere."""
    lines = [line for line in text.split("\n") if line.strip()]
    lengths = [len(line.split()) for line in lines]
    frames, left_over = divmod(sum(lengths), width)
    is_short = min(lengths, default=0) < width
    # Some programs count one frame too many or too few.
    if frames and not left_over and abs(frames - count) <= 1 and (is_short or abs(len(lines) - count) > 1):
        return np.array(text.split(), float).reshape(frames, width)
    if is_short:
        row = next((number for number, length in enumerate(lengths) if length < width), 0)
        raise ValueError(
            f"frame {row + 1:,} has {sum(lengths[row : row + 1])} numbers for {width} channels. "
            "It may have been cut short, so export it again"
        )
    return np.loadtxt(lines, usecols=range(width), ndmin=2, comments=None)


def _poses(joints: list[BvhJoint], rows: Floats | None) -> Floats:
    """Return (keys, joints, 3, 4) frames in the world, or without any rows the rest pose."""
    count = 1 if rows is None else len(rows)
    columns = iter(() if rows is None else rows.T)
    poses = np.empty((count, len(joints), 3, 4))
    for number, joint in enumerate(joints):
        local = rotations.frame(np.tile(np.eye(3), (count, 1, 1)), np.tile(joint.offset, (count, 1)))
        for name, values in zip(joint.channels, columns, strict=False):
            if name not in CHANNELS:
                continue
            if (channel := CHANNELS.index(name)) < 3:  # a position takes the place of the offset
                local[:, channel, 3] = values
            else:
                local[..., :3] = local[..., :3] @ rotations.from_vector(
                    np.outer(np.radians(values), np.eye(3)[channel - 3])
                )
        poses[:, number] = rotations.compose(Z_UP if joint.parent < 0 else poses[:, joint.parent], local)
    return poses
