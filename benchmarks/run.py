"""Measure Waypose: `python3 tools/dev.py bench [NAME ...] [--rig FILE.glb]`. docs/benchmarks.md explains each."""

import argparse
import importlib
import os
import subprocess
import sys
import traceback
from pathlib import Path

HERE = Path(__file__).resolve().parent
NAMES = (
    "pose_check",
    "latency",
    "control_speed",
    "clutter",
    "start_up",
    "memory",
    "large_set",
    "scaling",
    "versus_ompl",
    "repeated",
    "laziness",
    "samplers",
    "building",
    "nav_test",
    "walk_scaling",
    "gait_curves",
    "manner_curves",
    "shelves",
    "seats",
    "doors",
    "book",
    "replanning",
    "batches",
    "batch_memory",
    "long_takes",
    "grazes",
    "graph_building",
    "clip_searches",
    "crowd_step",
    "crowd_routes",
    "crowd_keys",
    "far_walkers",
    "pedestrians",
    "rigid_bodies",
    "cars",
    "refusals",
    "long_lists",
    "dense_props",
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)} (default: all)")
    parser.add_argument("--rig", type=Path, help="a glTF character that faces -Y (default: the mannequin)")
    parser.add_argument("--seed", type=int, default=0, help="for the scenes and the targets")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"there is no benchmark {unknown.pop()}")
    if len(options.names) != 1:  # each in a process of its own, so that none warms another
        rest = [f"--seed={options.seed}", *([f"--rig={options.rig}"] if options.rig else [])]
        return max(subprocess.call([sys.executable, __file__, name, *rest]) for name in options.names or NAMES)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as in a request
    sys.path.insert(1, str(HERE.parent / "tests/support"))
    for line in importlib.import_module(options.names[0]).measure(options.rig, options.seed):
        print(f"{options.names[0]}: {line}", flush=True)
    return 0


if __name__ == "__main__":
    try:
        code = main()
    except Exception:
        traceback.print_exc()
        code = 1
    os._exit(code)  # bpy can hang while Python shuts down
