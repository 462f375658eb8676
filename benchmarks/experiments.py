"""The Jülich experiments (Pedestrian Dynamics Data Archive, CC BY 4.0), rebuilt, and measured with PedPy.

In a corridor, each of ours enters abreast of where a real person did, and when. Its speed is our own.
"""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import discs
import numpy as np
import pandas
import pedpy

from waypose.planners.arrays import Floats
from waypose.planners.crowd.agents import LEAST_START_DELAY, AgentFlow, create_agents
from waypose.planners.crowd.choices import OVER_TIME
from waypose.planners.crowd.ground import CrowdGround
from waypose.planners.crowd.steering import SteeringSettings
from waypose.planners.crowd.tracks import TICK, Tracks

RUN_UPS = 2.0, 9.0  # metres before the cameras' view, between which they start
BIN = 0.25  # people a m²: the width of a bin of densities
LEAST_TIME = 2.0  # seconds that a bin must hold


@dataclass(frozen=True)
class Measures:
    flow: float  # people a second, from the tenth of them to the ninth tenth
    densities: Floats  # on each frame of that time
    speeds: Floats
    rate: float

    @classmethod
    def pooled(cls, runs: list["Measures"]) -> "Measures":
        densities, speeds = (np.concatenate([getattr(run, name) for run in runs]) for name in ("densities", "speeds"))
        return cls(float(np.mean([run.flow for run in runs])), densities, speeds, sum(run.rate for run in runs))

    def binned(self) -> dict[int, float]:
        bins = (self.densities / BIN).astype(int)
        common = [b for b in np.unique(bins).tolist() if (bins == b).sum() >= LEAST_TIME * self.rate]
        return {b: float(self.speeds[bins == b].mean()) for b in common}


@dataclass(frozen=True)
class Experiment:
    path: Path

    @cached_property
    def geometry(self) -> dict:
        known = json.loads((self.path.parent / "geometry.json").read_text())
        return known["uo-*.txt" if self.kind == "uo" else self.path.name]

    @property
    def kind(self) -> str:
        return self.path.name[:2] if self.path.name[:2] in ("uo", "bi") else "bottleneck"

    @cached_property
    def rows(self) -> Floats:
        """The recorded rows of a person, a frame, and x and y in metres."""
        return np.loadtxt(self.path)[:, :4] * (1, 1, *[0.01 if self.geometry["unit"] == "cm" else 1] * 2)

    @cached_property
    def ground(self) -> CrowdGround:
        if self.kind == "bottleneck":
            return discs.ground_of([discs.floor(-3.5, -5, 3.5, 6.7), *map(discs.walls, self.geometry["obstacles"])])
        if self.kind == "bi":
            return discs.ground_of([discs.floor(-16, -1, 15, 5), discs.block(-15.5, 0, 14.5, 4.1)])
        jamb = (1.8 - int(self.path.stem[-3:]) / 100) / 2
        sides = [discs.block(-1, -4, 0, 4), discs.block(1.8, -4, 2.8, 4), discs.block(-1, -8, 2.8, 18)]
        jambs = [discs.block(0, -4.05, jamb, -4), discs.block(1.8 - jamb, -4.05, 1.8, -4)] * (jamb > 0)
        return discs.ground_of([discs.floor(-1.5, -8.5, 3.3, 18.5), *sides, *jambs])

    def real(self) -> Measures:
        return self._measured(self.rows, self.geometry["fps"])

    def ours(self, seed: int, settings: SteeringSettings | None = None) -> Measures:
        rows = self.rows[np.lexsort((self.rows[:, 1], self.rows[:, 0]))]
        firsts, given = rows[np.unique(rows[:, 0], return_index=True)[1]], None
        if self.kind == "bottleneck":
            flows = [AgentFlow(discs.area(-2.6, 0.2, 2.6, 6.2), discs.area(-3, -4, 3, -2), len(firsts), leaves=True)]
        else:
            run_ups = np.random.default_rng(seed).uniform(*RUN_UPS, len(firsts))
            if self.kind == "bi":
                firsts = firsts[np.argsort(firsts[:, 2] > 0, kind="stable")]
                west, east, count = discs.area(-7, 0, -5.6, 4.1), discs.area(4.5, 0, 6, 4.1), (firsts[:, 2] < 0).sum()
                ends = [(west, east, int(count)), (east, west, int(len(firsts) - count))]
                starts = np.column_stack([firsts[:, 2] + run_ups * np.sign(firsts[:, 2]), firsts[:, 3].clip(0.3, 3.8)])
            else:
                ends = [(discs.area(-1, 9, 2.8, 12), discs.area(-1, -8, 2.8, -6.2), len(firsts))]
                starts = firsts[:, 2:] + np.outer(run_ups, (0, 1))
            flows = [AgentFlow(*end, OVER_TIME, leaves=True) for end in ends]
            agents = create_agents(flows, [discs.ADULT], seed)
            appears = firsts[:, 1] / self.geometry["fps"] + RUN_UPS[1] / agents.speeds.min() - run_ups / agents.speeds
            given = (
                replace(agents, appears=appears + TICK, sets_out=appears + LEAST_START_DELAY),
                np.pad(starts, ((0, 0), (0, 1))),
            )
        time = Tracks.none(0.0, int((1.4 * rows[:, 1].max() / self.geometry["fps"] + 15) / TICK))
        tracks = discs.prepared(self.ground, flows, time, seed, settings, given).run()
        who, ticks = np.nonzero(tracks.is_present.T)
        return self._measured(np.column_stack([who, ticks, tracks.held()[0][ticks, who, :2]]), 1 / TICK)

    def _measured(self, rows: Floats, rate: float) -> Measures:
        (x, y, last_x, last_y), line = {
            "bottleneck": ((-0.8, 0.3, 0.8, 1.9), [(-0.4, 0), (0.4, 0)]),
            "bi": ((-2, 0, 2, 4.1), [(0, 0), (0, 4.1)]),
            "uo": ((0, -2, 1.8, 2), [(0, 0), (1.8, 0)]),
        }[self.kind]
        table = pandas.DataFrame(rows, columns=["id", "frame", "x", "y"]).astype({"id": int, "frame": int})
        data = pedpy.TrajectoryData(data=table, frame_rate=rate)
        box = pedpy.MeasurementArea([(x, y), (last_x, y), (last_x, last_y), (x, last_y)])
        crossings = pedpy.compute_n_t(traj_data=data, measurement_line=pedpy.MeasurementLine(line))[1].frame
        first, last = np.quantile(crossings, (0.1, 0.9))
        each = pedpy.compute_individual_speed(
            traj_data=data, frame_step=round(0.4 * rate), speed_calculation=pedpy.SpeedCalculation.BORDER_SINGLE_SIDED
        )
        speeds = pedpy.compute_mean_speed_per_frame(traj_data=data, individual_speed=each, measurement_area=box)
        both = pedpy.compute_classic_density(traj_data=data, measurement_area=box).merge(speeds, on="frame")
        both = both[both.frame.between(first, last) & (both.density > 0)]
        flow = 0.8 * len(crossings) * rate / (last - first)
        return Measures(float(flow), both.density.to_numpy(), both.speed.to_numpy(), rate)
