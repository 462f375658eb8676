"""Our stoop, reach, turn and idle over captured ones, as curves and as strips of poses on the same rig.

Needs the captures beside the repository. Writes output/manner.png with the curves, output/manner_strips.png with
labelled strips, and output/blind/ with shuffled pairs of strips and the key to them.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scenes
from everyday import ACTIONS, RATE, Action, Sample, captured, planned
from scipy.optimize import curve_fit
from third_party import DATA, MISSING

from waypose.planners.motion.timing import SpeedProfile

POSES = 11  # in a strip
PAIRS = {"Stoop": 4, "Reach": 2, "Turn": 2, "Idle": 2}  # in the blind test
OUTPUT = Path("output")


def fit_of_stoops(samples: list[Sample], action: Action) -> Iterator[str]:
    """Yield the figures that `body/crouch.py` and `motion/timing.py` take from the captured stoops."""
    low = int(np.argmin(np.abs(action.times)))
    postures = np.array([(sample.lean[low], sample.knees[:, low].min()) for sample in samples])
    for name, knees in (("stoop", (0, 95)), ("half squat", (95, 130)), ("squat on the toes", (130, 180))):
        if len(own := postures[(postures[:, 1] > knees[0]) & (postures[:, 1] <= knees[1])]):
            yield f"{name}, {len(own)} times: lean {own[:, 0].mean():.0f}°, knees {own[:, 1].mean():.0f}°"
    heights = np.array([sample.shoulders[:, 2] - sample.shoulders[low, 2] for sample in samples])
    risen = np.median(heights / heights.max(axis=1, keepdims=True), axis=0)
    for name, half in (("going down", risen[low::-1]), ("coming up", risen[low:])):
        (at_floor, upright, seconds), _ = curve_fit(
            lambda t, a, b, seconds: SpeedProfile(a, b).covered(t / seconds),
            np.arange(len(half)) / RATE,
            half / half.max(),
            (2.5, 2.5, 1.0),
            bounds=((1, 1, 0.5), (3.01, 3.01, 2)),
        )
        yield f"{name}: exponents {at_floor:.2f} at the floor and {upright:.2f} upright, in {seconds:.2f} s"


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    if not DATA.is_dir():
        yield MISSING
        return
    from matplotlib.figure import Figure
    from strips import Puppet, stacked

    scenes.new_file()
    puppet, rng = Puppet.of(scenes.character(rig)), np.random.default_rng(seed)
    figure, labelled, pairs = Figure(figsize=(14, 11), layout="constrained"), [], []
    for row, (name, action) in zip(figure.subplots(len(ACTIONS), 4), ACTIONS.items(), strict=True):
        fitted, held_out = (list(captured(rig, action, takes)) for takes in (action.fitted, action.held_out))
        ours = [planned(rig, action, like, 100 * seed + number) for number, like in enumerate(held_out)]
        if name == "Stoop":
            yield from (f"Fitted {line}" for line in fit_of_stoops(fitted, action))
        for axes, signal in zip(row, action.curves(ours[0]), strict=True):
            others, people, own = (
                np.array([action.curves(s)[signal] for s in some]) for some in (fitted, held_out, ours)
            )
            for curves, colour in ((others, "0.85"), (people, "0.35"), (own, "tab:orange")):
                axes.plot(action.times, curves.T, color=colour, lw=1)
            axes.set_title(f"{name}: {signal}", fontsize=9)
            errors = [np.sqrt(((curves - people.mean(axis=0)) ** 2).mean()) for curves in (own, people, others)]
            yield "{}, {}: ours {:.1f} from the held-out mean, they {:.1f}, and the fitted takes {:.1f}".format(
                name, signal.lower(), *errors
            )
        keys = np.linspace(0, len(action.times) - 1, POSES).round().astype(int)
        for number in rng.permutation(len(ours))[: PAIRS[name]]:
            pairs.append([puppet.strip(sample.frames[keys], action.yaw) for sample in (held_out[number], ours[number])])
        labelled += zip((f"{name}: captured", f"{name}: Waypose"), pairs[-1], strict=True)
    (OUTPUT / "blind").mkdir(parents=True, exist_ok=True)
    figure.suptitle(
        "Waypose in orange, held-out captures in dark grey, and the captures that were fitted in light grey"
    )
    figure.savefig(OUTPUT / "manner.png", dpi=90)
    stacked(labelled).save(OUTPUT / "manner_strips.png")
    answers = {}
    for number, pair in enumerate(pairs, 1):
        order = rng.permutation(2)
        stacked([(label, pair[index]) for label, index in zip("AB", order, strict=True)]).save(
            OUTPUT / f"blind/{number:02}.png"
        )
        answers[number] = "AB"[int(order.argmax())]
    (OUTPUT / "blind_key.json").write_text(json.dumps(answers))
