"""Four everyday actions, each as captured people do it and as Waypose plans it, cut to the same span on one rig."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scenes
from scipy.signal import find_peaks
from third_party import DATA

from waypose import api
from waypose.addon.scene import playback
from waypose.addon.scene.capture import capture, selection_for
from waypose.addon.scene.rig import read_rig
from waypose.planners.body.skeleton import Skeleton
from waypose.planners.clips.bvh import read_bvh
from waypose.planners.clips.playing import play
from waypose.planners.geometry import rotations
from waypose.planners.geometry.yaws import ahead_of
from waypose.planners.progress import Progress

RATE = 30


@dataclass(frozen=True, eq=False)
class Sample:
    """Joint frames at `RATE`, and the signals that are compared. Lengths are in metres in an adult."""

    frames: np.ndarray
    skeleton: Skeleton

    def at(self, *names: str) -> np.ndarray:
        """Return the mean position of some joints."""
        return self.frames[..., 3][:, [self.skeleton.index[name] for name in names]].mean(axis=1) / self.skeleton.size

    def around(self, key: int, action: "Action") -> "Sample":
        keys = np.clip(key + np.rint(action.times * RATE).astype(int), 0, len(self.frames) - 1)
        return Sample(self.frames[keys], self.skeleton)

    def bend(self, *names: str) -> np.ndarray:
        first, middle, last = map(self.at, names)
        return np.degrees(rotations.angle_between(middle - first, last - middle))

    def yaw(self, name: str) -> np.ndarray:
        left = self.frames[:, self.skeleton.index[name], :, 0]
        return np.degrees(np.unwrap(np.arctan2(left[:, 1], left[:, 0])))

    def speed(self, name: str) -> np.ndarray:
        return rotations.length(np.gradient(self.at(name), axis=0)) * RATE

    @property
    def shoulders(self) -> np.ndarray:
        return self.at("upper_arm.L", "upper_arm.R")

    @property
    def lean(self) -> np.ndarray:
        trunk = self.shoulders - self.at("hips")
        ahead = rotations.unit(np.cross(self.frames[:, 0, :, 0], rotations.Z))
        return np.degrees(np.arctan2((trunk * ahead).sum(axis=1), trunk[:, 2]))

    @property
    def knees(self) -> np.ndarray:
        return np.array([self.bend(f"thigh.{side}", f"shin.{side}", f"foot.{side}") for side in "LR"])

    @property
    def extension(self) -> np.ndarray:
        """Return how far the right wrist is from the feet, seen from above."""
        return rotations.length((self.at("hand.R") - self.at("foot.L", "foot.R"))[:, :2])


@dataclass(frozen=True, eq=False)
class Action:
    """One kind of action: its takes, where it happens in a take, how we do the same, and the curves to compare."""

    fitted: tuple[str, ...]  # the takes that Waypose's figures were fitted to
    held_out: tuple[str, ...]
    seconds: tuple[float, float]  # before and after each event
    yaw: float  # degrees from which its strips are seen
    events: Callable[[Sample], list[int]]
    perform: Callable[[Any, Sample, int], None]  # keys the like of a captured sample, with a seed
    curves: Callable[[Sample], dict[str, np.ndarray]]

    @property
    def times(self) -> np.ndarray:
        return np.arange(-round(self.seconds[0] * RATE), round(self.seconds[1] * RATE) + 1) / RATE


def captured(rig: Path | None, action: Action, takes: tuple[str, ...]) -> Iterator[Sample]:
    """Yield each event of some takes, played on the rig as Play Clip would."""
    scenes.new_file()
    figure = scenes.character(rig)
    scene = capture(figure, selection_for(figure, None, ()), 1).planning_scene(Progress())
    for take in takes:
        source = read_bvh(next(DATA.glob(f"mocap/*/{take}_*.bvh")).read_bytes(), 1 / RATE)
        whole = _sample(play(scene, source, False, True, 0, Progress()).frames, scene.body.skeleton)
        yield from (whole.around(key, action) for key in action.events(whole))


def planned(rig: Path | None, action: Action, like: Sample, seed: int) -> Sample:
    """Return our take of what a captured sample does."""
    scenes.new_file()
    scenes.floor()
    figure = scenes.character(rig)
    figure.location.y = 1.5  # the captured people are not at attention when an action begins, so ours walks in first
    api.add_step(figure, "walk", (0, 0, 0), facing=0.0, seed=seed)
    action.perform(figure, like, seed)
    shot, read = api.plan_shot(), read_rig(figure)
    frames = playback.joint_frames(figure, read, np.arange(shot.steps[1].frame_start, shot.frame_end + 1.0))
    whole = _sample(frames, read.humanoid.skeleton)
    return whole.around(action.events(whole)[0], action)


def _sample(frames: np.ndarray, skeleton: Skeleton) -> Sample:
    """Return some frames with relaxed fingers, since no take has captured any."""
    for side in "LR":
        relaxed = skeleton.finger_shapes[0, skeleton.hand_joints(side)[1:]]
        frames = skeleton.with_digits(frames, side, np.tile(relaxed, (len(frames), 1, 1)))
    return Sample(frames, skeleton)


def _stoops(whole: Sample) -> list[int]:
    return list(find_peaks(-whole.shoulders[:, 2], prominence=0.3)[0][:2])


def _stoop(figure: Any, like: Sample, seed: int) -> None:
    """Take something that is as low and as wide as the captured hands go, coming and leaving as that person does."""
    size, low = like.skeleton.size, int(like.shoulders[:, 2].argmin())
    wrists = np.array([like.at(f"hand.{side}")[low] for side in "LR"])
    base, uses_both = size * max(wrists[:, 2].min() - 0.24, 0), np.ptp(wrists[:, 2]) < 0.1
    path = like.at("hips") * (1, 1, 0)
    came, turned = rotations.length(path[low] - path[0]), np.radians(like.yaw("hips")[-1] - like.yaw("hips")[low])
    spot = size * np.array([0, -0.45 - 2.5 * came * (came > 0.3), 0])
    half = size * np.array([0.14, 0.1, 0] if uses_both else [0.03, 0.03, 0])
    blocks = [scenes.box("Block", spot - half, spot + half + base * rotations.Z)] if base else []
    prop = scenes.box("Prop", spot - half + base * rotations.Z, spot + half + (base + 0.22 * size) * rotations.Z)
    api.add_step(figure, "wait", seconds=1, seed=seed)
    api.add_step(figure, "pick_up", prop, hand="both" if uses_both else "LR"[wrists[:, 2].argmin()], seed=seed)
    if rotations.length(path[-1] - path[low]) > 0.3 or abs(turned) > 0.5:
        api.add_step(
            figure, "walk", tuple(spot + 3 * ahead_of(np.clip(1.5 * turned, -3, 3))), exclude=blocks, seed=seed
        )
    else:
        api.add_step(figure, "wait", seconds=1, seed=seed)


def _reaches(whole: Sample) -> list[int]:
    peaks = find_peaks(whole.extension, prominence=0.15)[0]
    return [key for key in peaks if whole.at("hand.R")[key, 2] > 0.85 and whole.knees[:, key].max() < 60][:6]


def _reach(figure: Any, like: Sample, seed: int) -> None:
    """Touch the point that the captured hand gets to, with a step if that suits, and stand at ease again."""
    key, size = len(like.frames) // 2, like.skeleton.size
    wrist, elbow = like.at("hand.R")[key], like.at("forearm.R")[key]
    tip = wrist + 0.17 * rotations.unit(wrist - elbow) - like.at("foot.L", "foot.R")[key] * (1, 1, 0)
    turn = rotations.from_vector(-np.radians(like.yaw("hips")[[0, -1]].mean()) * rotations.Z)
    api.add_step(figure, "wait", seconds=1, seed=seed)
    api.add_step(figure, "reach", tuple(size * turn @ tip), hand="R", seed=seed)
    api.add_step(figure, "relax", seed=seed)
    api.add_step(figure, "wait", seconds=1, seed=seed)


def _turns(whole: Sample) -> list[int]:
    """Return the keys on which the pelvis is half way through a quarter turn."""
    turned = np.abs(whole.yaw("hips") - whole.yaw("hips")[0])
    return [int(np.argmax(turned > angle)) for angle in (45, 135, 225, 315) if turned.max() > angle]


def _turn(figure: Any, like: Sample, seed: int) -> None:
    side = np.sign(np.diff(like.yaw("hips")[[0, -1]])[0])
    api.add_step(figure, "wait", seconds=1, seed=seed)
    api.add_step(figure, "walk", (0, 0, 0), facing=float(side * np.pi / 2), seed=seed)
    api.add_step(figure, "wait", seconds=1, seed=seed)


def _turn_curves(sample: Sample) -> dict[str, np.ndarray]:
    hips = sample.yaw("hips")
    side, lead = np.sign(hips[-1] - hips[0]), (sample.yaw("head") - hips + 180) % 360 - 180
    return {
        "Pelvis turned, °": side * (hips - hips[len(hips) // 2]),
        "Head's lead, °": side * (lead - lead.mean()),
        "Knees, °": sample.knees.mean(axis=0),
        "Faster ankle, cm/s": 100 * np.maximum(sample.speed("foot.L"), sample.speed("foot.R")),
    }


def _waits(whole: Sample) -> list[int]:
    """Return the middles of up to two spans of five seconds, in which the pelvis stays within half a metre."""
    keys, half = [key for key in (4 * RATE, 12 * RATE) if key + 2 * RATE < len(whole.frames)], 5 * RATE // 2
    return [key for key in keys if np.ptp(whole.at("hips")[key - half : key + half], axis=0).max() < 0.5]


def _idle_curves(sample: Sample) -> dict[str, np.ndarray]:
    """Return each signal's values in ascending order, since two waits need not move at the same times."""
    feet = (sample.at("foot.L") - sample.at("foot.R"))[:, :2]
    aside = ((sample.at("hips") - sample.at("foot.L", "foot.R"))[:, :2] * rotations.unit(feet)).sum(axis=1)
    signals = {
        "Pelvis off centre, cm": 100 * np.abs(aside),
        "Knees differ, °": np.ptp(sample.knees, axis=0),
        "Head's speed, cm/s": 100 * sample.speed("head"),
        "Faster wrist, cm/s": 100 * np.maximum(sample.speed("hand.L"), sample.speed("hand.R")),
    }
    return {name: np.sort(values) for name, values in signals.items()}


ACTIONS = {
    "Stoop": Action(
        ("69_68", "26_09", "02_06", "Male1_A5", "Male1_B19"),
        ("69_73", "137_27", "143_11", "Male1_B21"),
        (1.5, 1.2),
        70,
        _stoops,
        _stoop,
        lambda sample: {
            "Shoulders' height, cm": 100 * sample.shoulders[:, 2],
            "Lean, °": sample.lean,
            "Knees, °": sample.knees.mean(axis=0),
            "Pelvis' speed, cm/s": 100 * sample.speed("hips"),
        },
    ),
    "Reach": Action(
        ("15_06",),
        ("144_24",),
        (1.1, 1.1),
        70,
        _reaches,
        _reach,
        lambda sample: {
            "Wrist ahead, cm": 100 * sample.extension,
            "Lean, °": sample.lean,
            "Elbow, °": sample.bend("upper_arm.R", "forearm.R", "hand.R"),
            "Wrist's speed, cm/s": 100 * sample.speed("hand.R"),
        },
    ),
    "Turn": Action(("69_16",), ("69_18",), (0.9, 0.9), 0, _turns, _turn, _turn_curves),
    "Idle": Action(
        ("113_21", "139_02", "137_28", "Male1_A2"),
        ("82_08", "Male1_A4", "Male1_A1"),
        (2.5, 2.5),
        25,
        _waits,
        lambda figure, _, seed: api.add_step(figure, "wait", seconds=10, seed=seed),
        _idle_curves,
    ),
}
