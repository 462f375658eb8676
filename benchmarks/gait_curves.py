"""Our walk and run beside captured ones: hip, knee and ankle over a cycle, and strips of poses.

Needs CMU's takes of subjects 7 and 16 beside the repository. Writes output/gait.png.
"""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import bpy
import judge
import numpy as np
import scenes
from third_party import DATA, MISSING

from waypose import api

Tracks = dict[str, np.ndarray]

TAKES = {
    "Walk": (1.35, ("07_01_walk", "16_15_walk", "16_16_walk", "16_21_walk", "16_22_walk", "16_47_walk", "16_58_walk")),
    "Run": (2.8, ("16_35_jog", "16_36_jog", "16_45_jog", "16_46_jog", "16_56_jog")),
}
CMU = {"thigh": "UpLeg", "shin": "Leg", "foot": "Foot", "toe": "ToeBase"}
CMU |= {"upper_arm": "Arm", "forearm": "ForeArm", "hand": "Hand"}
CURVES = ("Hip", "Knee", "Ankle", "Shoulder", "Elbow", "Pelvis height", "Ankle height", "Ankle ahead")
CYCLE = np.linspace(0, 1, 51)


def captured(path: Path) -> Tracks:
    scenes.new_file()
    bpy.ops.import_anim.bvh(filepath=str(path), global_scale=0.056444, use_fps_scale=True)
    rig = bpy.context.object
    names = {f"{role}.{side[0]}": side + bone for role, bone in CMU.items() for side in ("Left", "Right")}
    return tracks(rig, names | {"head": "Head"}, range(3, int(rig.animation_data.action.frame_range[1])))


def ours(rig: Path | None, speed: float, seed: int) -> Tracks:
    scenes.new_file()
    scenes.floor()
    figure = scenes.character(rig)
    figure.location.y += 8
    span, names = judge.frames(api.walk(figure, (0, -8, 0), speed=speed, seed=seed)), api.bone_map(figure)
    names |= {f"toe.{side}": figure.pose.bones[names[f"foot.{side}"]].children[0].name for side in "LR"}
    return tracks(figure, names, span[len(span) // 3 : -len(span) // 3])


def tracks(armature: Any, names: dict[str, str], span: range) -> Tracks:
    """Return, for each role and frame, how far its joint is along the walk and how high."""
    at = dict(zip(names, judge.matrices(armature, span, list(names.values()))[..., :3, 3].swapaxes(0, 1), strict=True))
    way = (at["head"][-1] - at["head"][0]) * (1, 1, 0)
    return {role: np.column_stack([points @ way / np.linalg.norm(way), points[:, 2]]) for role, points in at.items()}


def cycles(at: Tracks) -> Iterator[tuple[np.ndarray, Any]]:
    """Yield the curves of each whole cycle, which runs from one moment that a foot is furthest ahead to the next."""

    def slant(a: str, b: str) -> np.ndarray:
        ahead, up = (at[b] - at[a]).T
        return np.degrees(np.arctan2(ahead, -up))

    leg = sum(np.linalg.norm(at[a] - at[b], axis=1).mean() for a, b in (("thigh.L", "shin.L"), ("shin.L", "foot.L")))
    pelvis = (at["thigh.L"] + at["thigh.R"]) / 2
    for side in "LR":
        thigh, shin, foot, arm, forearm = (
            slant(f"{a}.{side}", f"{b}.{side}")
            for a, b in (
                ("thigh", "shin"),
                ("shin", "foot"),
                ("foot", "toe"),
                ("upper_arm", "forearm"),
                ("forearm", "hand"),
            )
        )
        ankle = at[f"foot.{side}"]
        ahead, is_flat = (ankle - pelvis)[:, 0], ankle[:, 1] < np.quantile(ankle[:, 1], 0.15)
        lengths = 100 * np.array([pelvis[:, 1] - pelvis[:, 1].mean(), ankle[:, 1] - ankle[:, 1].min(), ahead]) / leg
        curves = [thigh, thigh - shin, foot - np.median(foot[is_flat]) - shin, arm, forearm - arm, *lengths]
        peaks = [
            i + 0.5 * (ahead[i - 1] - ahead[i + 1]) / (ahead[i - 1] - 2 * ahead[i] + ahead[i + 1])
            for i in range(1, len(ahead) - 1)
            if ahead[i - 1] < ahead[i] >= ahead[i + 1] and ahead[i] > 0.6 * ahead.max()
        ]
        for first, last in pairwise(peaks):
            times = first + CYCLE * (last - first)
            poses = {role: np.column_stack([np.interp(times, range(len(p)), c) for c in p.T]) for role, p in at.items()}
            yield np.array([np.interp(times, range(len(ahead)), curve) for curve in curves]), (poses, side, leg)


def draw_strip(axes: Any, strip: Any, colour: str, row: int) -> None:
    poses, side, leg = strip
    floor = min(poses[f"toe.{s}"][:, 1].min() for s in "LR")
    for column, moment in enumerate(range(0, len(CYCLE) - 1, 4)):
        at = {role: (points[moment] - (poses["thigh.L"][moment, 0], floor)) / leg for role, points in poses.items()}
        for s in "LR":
            for chain in (("thigh", "shin", "foot", "toe"), ("thigh", "upper_arm", "forearm", "hand")):
                line = np.array([at[f"{role}.{s}"] for role in chain]) + (1.25 * column, 2.15 * row)
                axes.plot(*line.T, color=colour, alpha=1 if s == side else 0.4, lw=1.6)
        axes.plot(*(at["head"] + (1.25 * column, 2.15 * row + 0.1)), "o", color=colour, ms=6)


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    if not DATA.is_dir():
        yield MISSING
        return
    from matplotlib.figure import Figure

    figure = Figure(figsize=(15, 9.5), layout="constrained")
    for part, (gait, (speed, names)) in zip(figure.subfigures(2), TAKES.items(), strict=True):
        theirs = [cycle for name in names for cycle in cycles(captured(DATA / f"mocap/cmu/{name}.bvh"))]
        own = list(cycles(ours(rig, speed, seed)))
        people, mean = np.array([curves for curves, _ in theirs]), np.mean([curves for curves, _ in own], axis=0)
        grid = part.add_gridspec(2, len(CURVES), height_ratios=(1, 1.35))
        for i, name in enumerate(CURVES):
            axes, unit = part.add_subplot(grid[0, i]), "°" if i < 5 else "% of leg"
            axes.plot(100 * CYCLE, people[:, i].T, color="0.7", lw=0.7)
            axes.plot(100 * CYCLE, mean[i], color="tab:orange", lw=2.2)
            axes.set_title(f"{name}, {unit}", fontsize=9)
            error = np.sqrt(((mean[i] - people[:, i].mean(axis=0)) ** 2).mean())
            spread = np.sqrt(people[:, i].var(axis=0).mean())
            yield f"{gait}, {name.lower()} ({unit}): {error:.1f} from the captures' mean, and they {spread:.1f}"
        axes = part.add_subplot(grid[1, :])
        draw_strip(axes, theirs[len(theirs) // 2][1], "0.35", 1), draw_strip(axes, own[0][1], "tab:orange", 0)
        axes.set_aspect("equal"), axes.set_axis_off()
        part.suptitle(f"{gait} at {speed} m/s: Waypose in orange, and {len(theirs)} cycles of CMU captures in grey")
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/gait.png", dpi=100)
