"""Flow, and speed against density, beside those of real people. It also draws them into a picture."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import third_party

TUNED = ("040_c_56_h-.txt", "uo-100-180-180.txt", "uo-180-180-120.txt")
HELD_OUT = ("uo-050-180-180.txt", "bi_corr_400_b_03.txt")
SEEDS = 3
PICTURE = Path("output/pedestrians.png")


def measure(rig: Path | None, seed: int) -> Iterator[str]:
    if not (third_party.DATA.is_dir() and find_spec("pedpy")):
        yield f"{third_party.MISSING}, and PedPy, which needs `--blender 5`"
        return
    from experiments import BIN, Experiment, Measures
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 3), layout="constrained")
    for name, plot in zip(TUNED + HELD_OUT, figure.subplots(1, 5, sharey=True), strict=True):
        experiment = Experiment(third_party.DATA / "pedestrians" / name)
        role = "tuned on" if name in TUNED else "held out"
        real, ours = experiment.real(), Measures.pooled([experiment.ours(own) for own in range(seed, seed + SEEDS)])
        for measures, colour, label in ((real, "#444444", "Real people"), (ours, "#e8710a", "Waypose")):
            every, bins = 1 + len(measures.speeds) // 500, measures.binned()
            plot.scatter(measures.densities[::every], measures.speeds[::every], 3, colour, alpha=0.25, linewidths=0)
            plot.plot((np.array(list(bins)) + 0.5) * BIN, list(bins.values()), "o-", color=colour, label=label, ms=3)
        plot.set(xlabel="people a m²", xlim=(0, None), ylim=(0, 1.8))
        plot.set_title(f"{Path(name).stem} ({role})\nflow {ours.flow:.2f} against {real.flow:.2f} a second", size=10)
        theirs, own = real.binned(), ours.binned()
        ratios = [own[density] / theirs[density] for density in sorted({*theirs} & {*own})]
        alike = f"{min(ratios):.2f}x to {max(ratios):.2f}x in {len(ratios)} bins" if ratios else "no density in common"
        yield (
            f"{Path(name).stem} ({role}): flow {ours.flow / real.flow:.2f}x; speed at the same density {alike}; "
            f"mean speed {ours.speeds.mean() / real.speeds.mean():.2f}x; "
            f"mean density {ours.densities.mean():.2f} against {real.densities.mean():.2f}"
        )
    figure.axes[0].set_ylabel("m/s"), figure.axes[0].legend()
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE, dpi=90)
