"""BVH files are read as Blender's importer reads them, and some that it refuses are read too."""

import re

import bpy
import judge
import numpy as np
import pytest

from waypose.planners.clips.bvh import read_bvh
from waypose.planners.clips.source_clip import UnusableClip

HIERARCHY = """HIERARCHY
ROOT Hips
{
  OFFSET 0.5 9 0
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT Left Thigh
  {
    OFFSET 1 -0.5 0.25
    CHANNELS 3 Yrotation Xrotation Zrotation
    JOINT Shin
    {
      OFFSET 0 -4 0
      CHANNELS 3 Xrotation Yrotation Zrotation
      End Site
      {
        OFFSET 0 -4 1
      }
    }
  }
  JOINT Spine
  {
    OFFSET 0 1.5e0 0
    CHANNELS 3 Zrotation Yrotation Xrotation
    End Site
    {
      OFFSET 0 3 0
    }
  }
}
"""
VALUES = np.random.default_rng(0).uniform(-40, 40, (15, 15)).round(3)  # as many frames as channels
HEADER = "MOTION\nFrames: 15\nFrame Time: 0.04\n"


def rows(values=VALUES, end="\n"):
    return "".join(" ".join(map(str, row)) + end for row in values)


PLAIN = HIERARCHY + HEADER + rows()
SCALED = HIERARCHY.replace("3 Yrotation Xrotation Zrotation", "6 Yrotation Xscale Yscale Zscale Xrotation Zrotation")
IMPORTED = {
    "plain": PLAIN,
    "a space before the colons": PLAIN.replace(":", " :"),
    "no colons": PLAIN.replace(":", ""),
    "other labels": PLAIN.replace("Frames:", "Frame Count:").replace("Frame Time: ", "FrameTime:"),
    "the time first": HIERARCHY + "MOTION\nFrame Time: 0.04\nFrames: 15\n" + rows(),
    "surplus rows": PLAIN.replace("Frames: 15", "Frames: 5"),
    "missing rows": PLAIN.replace("Frames: 15", "Frames: 500"),
    "a surplus column": HIERARCHY + HEADER + rows(end=" 7\n"),
    "a remark after each row": HIERARCHY + HEADER + rows(end=" ; take 1\n"),
    "scale channels": SCALED + HEADER + rows(np.insert(VALUES, [7, 7, 7], 1.0, axis=1)),
    "a wrong count of channels": PLAIN.replace("CHANNELS 6", "CHANNELS 3"),
    "lower case": PLAIN.lower(),
    "carriage returns": PLAIN.replace("\n", "\r"),
    "blank lines and tabs": PLAIN.replace("\n", "\n\n").replace(" ", "\t"),
    "a named end site": PLAIN.replace("End Site", "End Site Tip"),
    "odd names": PLAIN.replace("Shin", "Shin{1}#2").replace("Spine", "Motion").replace("Hips", "Root"),
    "twice one name": PLAIN.replace("Spine", "Shin"),
    "remarks": PLAIN.replace("  JOINT Spine", "# the } of a JOINT\nexported by hand\n  JOINT Spine"),
    "no last brace": HIERARCHY[:-2] + HEADER + rows(),
}
ALSO_READ = {
    "one line": PLAIN.replace("\n", " "),
    "a word a line": PLAIN.replace("Left Thigh", "Thigh").replace(" ", "\n").replace("Frame\nTime", "Frame Time"),
    "braces after the names": re.sub(r"\s+\{", " {", PLAIN),
    "no spaces at the braces": re.sub(r"\s*([{}])\s*", r"\1", PLAIN),
    "a joint a line": re.sub(r"\s+(\{|OFFSET|CHANNELS)", r" \1", PLAIN),
    "wrapped rows": HIERARCHY + HEADER + rows(VALUES.reshape(-1, 5)),
    "decimal commas": PLAIN.replace(".", ","),
}


def read(text, rate=None):
    return read_bvh(text.encode(), 1 / 60, rate)


@pytest.mark.blender_data
@pytest.mark.parametrize("name", IMPORTED)
def test_joints_are_where_blender_puts_them(blender, tmp_path, name):
    (path := tmp_path / "take.bvh").write_bytes(IMPORTED[name].encode())
    bpy.ops.import_anim.bvh(filepath=str(path))
    armature, found = bpy.context.object, read(IMPORTED[name])
    assert armature.animation_data.action.frame_range[:] == (1, len(found.poses)) and found.interval == 0.04
    wanted = judge.matrices(armature, range(1, len(found.poses) + 1), armature.pose.bones.keys())
    wanted = wanted @ np.linalg.inv([bone.bone.matrix_local for bone in armature.pose.bones])
    rest, poses = (np.insert(frames, 3, (0, 0, 0, 1), axis=-2) for frames in (found.rest, found.poses))
    assert np.allclose(poses @ np.linalg.inv(rest), wanted, atol=1e-3)


@pytest.mark.parametrize("name", ALSO_READ)
def test_lines_may_break_anywhere(name):
    found, plain = read(ALSO_READ[name]), read(PLAIN)
    assert np.array_equal(found.poses, plain.poses) and np.array_equal(found.parents, plain.parents)
    assert (found.names[-1], found.interval) == ("Spine", 0.04)


def test_without_a_frame_time_the_rate_is_left_to_be_found():
    for text in (PLAIN.replace("0.04\n", "0\n", 1), PLAIN.replace("Frame Time: 0.04\n", "")):
        assert (read(text).is_rate_known, len(read(text).poses)) == (False, 15)
        assert (read(text, 50).is_rate_known, read(text, 50).interval) == (True, 0.02)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (PLAIN[:-30], "frame 15 has 12 numbers for 15 channels"),
        (HIERARCHY + HEADER, "frame 1 has 0 numbers"),
        (HIERARCHY + HEADER + rows(VALUES[:, :10]), "frame 1 has 10 numbers"),
        (HIERARCHY, "no MOTION part"),
        (HEADER + rows(), "no joint"),
        (PLAIN.replace("1.5e0", "tall"), "'tall'"),
        (PLAIN.replace(str(VALUES[4, 4]), "x"), "'x'"),
    ],
    ids=range(7),
)
def test_a_damaged_file_is_refused_with_the_cause(text, words):
    with pytest.raises(UnusableClip, match=words):
        read(text)
