"""BVH text is read however it was saved, or refused with the cause."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from waypose.planners.clips.bvh import read_bvh
from waypose.planners.clips.source_clip import UnusableClip

BVH = """HIERARCHY
ROOT Hüfte
{
  OFFSET 9 9 9
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT Left Leg {
    OFFSET 0 -2 0
    CHANNELS 3 Yrotation Zrotation Xrotation
    End Site { OFFSET 0 -1 0 }
  }
}
MOTION
Frames: 2
Frame Time: 0.04
0 0 0 0 0 0 0 0 0
1 2 3 10 20 30 40 50 60
"""


def test_bvh_channels_apply_in_their_order_with_y_up():
    recording = read_bvh(BVH.encode(), 1 / 60)
    up = Rotation.from_euler("x", 90, degrees=True)
    hips = up * Rotation.from_euler("ZXY", (10, 20, 30), degrees=True)
    leg = hips * Rotation.from_euler("YZX", (40, 50, 60), degrees=True)
    assert recording.names == ("Hüfte", "Left Leg") and recording.interval == 0.04
    assert recording.poses[1, 1, :, :3] == pytest.approx(leg.as_matrix())
    assert recording.poses[1, 1, :, 3] == pytest.approx(up.apply((1, 2, 3)) + hips.apply((0, -2, 0)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_bvh_is_read_however_it_was_saved(encoding, ending):
    text = BVH.replace("\n", ending).replace("  ", "\t").replace("Xrotation", "XROTATION").replace("MOTION", "Motion")
    assert np.array_equal(read_bvh(text.encode(encoding), 1 / 60).poses, read_bvh(BVH.encode(), 1 / 60).poses)


@pytest.mark.parametrize("text", [BVH.replace(".", ","), BVH + "\x1a", BVH + "\n\x00\x00"])
def test_decimal_commas_and_padding_are_read(text):
    found, plain = (read_bvh(one.encode(), 1 / 60) for one in (text, BVH))
    assert np.array_equal(found.poses, plain.poses) and found.interval == plain.interval


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("MOTION", "", "no MOTION"),
        (" 60", "", "frame 2 has 8 numbers for 9 channels"),
        ("50", "5,0", "5,0"),
    ],
)
def test_a_bad_bvh_is_refused_with_the_cause(old, new, cause):
    with pytest.raises(UnusableClip, match=cause):
        read_bvh(BVH.replace(old, new).encode(), 1 / 60)
