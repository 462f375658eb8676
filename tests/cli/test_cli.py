"""The command line, with real worker processes and a real Dask cluster on the loopback."""

import json
import os
import subprocess
import sys
import time
from functools import partial

import bpy
import distributed
import judge
import numpy as np
import pytest
import rigs
import scenes

from waypose import api
from waypose.cli import batch, workers
from waypose.cli.main import main

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
needs_dask = pytest.mark.skipif("WINEPREFIX" in os.environ, reason="A Dask cluster hangs under Wine")
SHOT = """version = 1
scene = "set.blend"
outputs = ["clip.bvh", "clip.json"]
preview = { width = 65, height = 48, samples = 1, every = 30 }
[[characters]]
name = "mannequin"
steps = [{ do = "reach", target = [1.0, -2.4, 1.2], approach = false }]
"""


@pytest.fixture
def shot(figure, tmp_path):
    figure.location, figure.rotation_euler.z = (1, -2, 0), 0.4
    scenes.box("Wall", (0, -1.5, 0), (2, -1.4, 2))
    script = bpy.data.texts.new("boot.py")
    script.write(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    script.use_module = True
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "set.blend"))
    (tmp_path / "shot.toml").write_text(SHOT)
    return tmp_path / "shot.toml"


@pytest.fixture(scope="module")
def waypose():
    """Provide the command line with one worker process that lasts, since each takes seconds to start."""
    worker = workers.Worker(workers.WorkerSettings())
    yield partial(main, pool=lambda _count, _settings, jobs: ((job, worker.perform(job)) for job in jobs))
    worker.stop()


@pytest.fixture
def run(waypose):
    """Provide `waypose run` on that worker."""
    return lambda *arguments: waypose(["run", *map(str, arguments)])


def run_afresh(*arguments):
    """Do `waypose run` as a user does, on workers that it starts itself."""
    return main(["run", *map(str, arguments)])


def until(condition):
    for _ in range(3000):
        if found := condition():
            return found
        time.sleep(0.05)
    raise AssertionError("It never happened.")


def sabotage(shot, statement):
    """Have the first worker that opens the shot's scene run a statement, and then die."""
    token, script = shot.with_name("token"), bpy.data.texts["boot.py"]
    script.from_string(f"import os\nos.mkdir({str(token)!r})\n{statement}\nos._exit(9)")  # it stops if that exists
    bpy.ops.wm.save_mainfile()


@pytest.mark.parametrize("step", ['do = "move", target = [1, 2, 1], motion = "slide"', 'do = "wait", seconds = 1'])
def test_a_file_has_an_object_beside_a_character(run, shot, tmp_path, step):
    shot.write_text(SHOT + f'[[characters]]\nname = "wall"\nsteps = [{{ {step} }}]\n')
    assert run(shot, "--output", tmp_path / "out") == 0
    _, wall = json.loads((tmp_path / "out/clip.json").read_text())["characters"]
    assert (wall["name"], wall["clearance"], wall["steps"][0]["state"]) == ("Wall", None, "planned")


def test_check_gives_findings_as_text_or_json_with_an_exit_code(waypose, figure, tmp_path, capsys):
    rigs.sway(figure, 40)
    scenes.box("Ledge", (0.45, -0.3, 0.8), (0.9, 0.3, 1.1))
    bpy.ops.wm.save_as_mainfile(filepath=(path := str(tmp_path / "take.blend")))
    expected = api.check(figure, 1, 30)
    capsys.readouterr()
    assert waypose(["check", path, "--frames", "1-30", "--json"]) == 1
    (character,) = json.loads(capsys.readouterr().out)["characters"]
    assert [(one["kind"], one["bone"], one["amount"]) for one in character["findings"]] == [
        (one.kind, one.bone, one.amount) for one in expected
    ]
    assert "Ledge" in {one["obstacle"] for one in character["findings"]}
    assert waypose(["check", path, "--character", "Manequin"]) == 2 and "'Mannequin'" in capsys.readouterr().err
    assert (
        waypose(["check", "missing.blend"])
        == waypose(["check", "a.txt"])
        == waypose(["check", path, "--frames", "9-1"])
        == 2
    )
    scenes.new_file()
    api.wait(scenes.character(), 1)
    bpy.ops.wm.save_as_mainfile(filepath=path)
    assert waypose(["check", path]) == 0 and "no findings" in capsys.readouterr().out


def test_help_version_and_wrong_usage(capsys):
    assert main(["--help"]) == main(["--version"]) == 0 and "Waypose 0." in capsys.readouterr().out
    assert main(["fly"]) == run_afresh("a.toml", "--seeds", "9-1") == run_afresh("missing.toml") == 2
    assert "missing.toml" in capsys.readouterr().err


@pytest.mark.blender_data
def test_every_kind_of_output(shot, tmp_path):
    names, before = (
        ["a.blend", "a.glb", "a.fbx", "a.bvh", "a#.png", "sub/a.mp4", "a.json"],
        shot.with_name("set.blend").read_bytes(),
    )
    assert run_afresh(shot, "--output", tmp_path / "out", *(f"--write={name}" for name in names)) == 0
    out = tmp_path / "out"
    assert sorted(path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file()) == sorted(names)
    assert shot.with_name("set.blend").read_bytes() == before and not (tmp_path / "ran").exists()
    report = json.loads((out / "a.json").read_text())
    (step,), end = report["characters"][0]["steps"], report["frame_end"]
    assert (report["status"], step["state"], step["frame_end"]) == ("ok", "planned", end) and step["clearance"][
        "metres"
    ] > 0
    assert bpy.data.movieclips.load(str(out / "sub/a.mp4")).frame_duration == (end + 29) // 30

    bpy.ops.wm.open_mainfile(filepath=str(out / "a.blend"))
    hands = [api.bone_map("Mannequin")[f"hand.{side}"] for side in "LR"]
    planned = judge.matrices(bpy.data.objects["Mannequin"], [end], hands)[0, :, :3, 3]
    for load in (bpy.ops.import_scene.gltf, partial(bpy.ops.import_scene.fbx, anim_offset=0), bpy.ops.import_anim.bvh):
        scenes.new_file()
        load(filepath=str(out / ("a.glb" if "gltf" in repr(load) else "a.fbx" if "fbx" in repr(load) else "a.bvh")))
        armature = next(obj for obj in bpy.data.objects if obj.type == "ARMATURE")
        assert np.allclose(judge.matrices(armature, [end], hands)[0, :, :3, 3], planned, atol=0.003), load


def test_each_fault_costs_one_job_and_has_its_code(run, shot, tmp_path, capsys):
    (tmp_path / "broken.blend").write_text("no blend")
    faults = {
        "far": ("1.0, -2.4", "5, 5", "out of reach"),
        "who": ("mannequin", "Manequin", "Did you mean 'Mannequin'?"),
        "what": ("target = [1.0, -2.4, 1.2], ", "", "needs a `target`"),
        "key": ("approach", "aproach", "Did you mean 'approach'?"),
        "scene": ("set.blend", "broken.blend", "cannot open the scene"),
    }
    for name, (old, new, _) in faults.items():
        (tmp_path / f"{name}.toml").write_text(SHOT.replace(old, new))
    assert run(*(tmp_path / f"{name}.toml" for name in faults), shot, "--output", tmp_path / "out", "--workers=1") == 2
    out, errors = capsys.readouterr()
    assert "6 jobs: 1 succeeded, 1 refused, 4 with bad input." in out and "Traceback" not in errors
    assert all(words in errors for name, (*_, words) in faults.items() if name != "far")
    report = json.loads((tmp_path / "out/far/clip.json").read_text())
    assert (
        report["status"] == report["characters"][0]["steps"][0]["status"] == "out_of_reach"
        and report["reason"] in errors
    )
    assert not (tmp_path / "out/far/clip.bvh").exists()
    assert run(tmp_path / "far.toml", shot, "--output", tmp_path / "out") == 1  # as the receipts remember


def test_a_check_writes_nothing_and_inputs_are_safe(run, shot, tmp_path, capsys):
    assert run(shot, "--check", "--output", tmp_path / "out", "--allow-scripts") == 0
    assert not (tmp_path / "out").exists() and (tmp_path / "ran").exists()
    assert run(shot, "--output", tmp_path, "--write=set.blend") == 2 and "overwrite an input" in capsys.readouterr().err
    assert run(shot, "--output", shot / "inside") == 3 and "inside" in capsys.readouterr().err


def test_a_batch_outlives_a_worker_resumes_and_repeats_a_lone_job(run, shot, tmp_path, capsys):
    out = tmp_path / "out"
    sabotage(shot, "pass")
    assert run_afresh(shot, "--seeds=0-3", "--workers=1", "--output", out, "--allow-scripts") == 3
    assert "3 succeeded, 1 broken off" in capsys.readouterr().out
    last = out / "shot/seed-3/clip.bvh"
    date = last.stat().st_mtime_ns
    assert run(shot, "--seeds=0-3", "--output", out, "--allow-scripts") == 0
    assert "3 had been done" in capsys.readouterr().out
    assert last.stat().st_mtime_ns == date and last.read_text() != (out / "shot/seed-0/clip.bvh").read_text()
    assert run(shot, "--seed=3", "--output", tmp_path) == 0 and (tmp_path / "clip.bvh").read_text() == last.read_text()


def test_a_batch_is_redone_when_a_file_that_the_scene_links_to_changes(run, shot, tmp_path, capsys):
    library, vase = tmp_path / "props.blend", scenes.box("Vase", (3, 3, 0), (3.2, 3.2, 0.5))
    bpy.data.libraries.write(str(library), {vase})
    bpy.data.objects.remove(vase)
    with bpy.data.libraries.load(str(library), link=True) as (_, wanted):
        wanted.objects = ["Vase"]
    bpy.context.scene.collection.objects.link(*wanted.objects)
    bpy.ops.wm.save_mainfile()

    def is_skipped():
        assert run(shot, "--seeds=0", "--output", tmp_path / "out") == 0
        return "had been done" in capsys.readouterr().out

    assert not is_skipped() and is_skipped()
    os.utime(library, (1e9, 1e9))
    assert not is_skipped()


def test_what_runs_into_a_last_pose_is_reported(run, shot, tmp_path, capsys):
    scenes.key_line(scenes.box("Cart", (4, -2.3, 0), (4.4, -1.7, 1.4)), {200: (4, -2, 0.7), 260: (1, -2, 0.7)})
    bpy.context.scene.frame_end = 300
    bpy.ops.wm.save_mainfile()
    assert run(shot, "--output", tmp_path / "out") == 0 and "Unresolved: " in capsys.readouterr().out
    assert "Cart" in {found["obstacle"] for found in json.loads((tmp_path / "out/clip.json").read_text())["unresolved"]}


def test_a_bvh_without_a_character_is_refused(run, shot, tmp_path, capsys):
    shot.write_text(SHOT.partition("name =")[0] + 'name = "Wall"\nsteps = [{ do = "move", target = [1, 2, 1] }]')
    assert run(shot, "--output", tmp_path / "out") == 2 and "'clip.bvh' is for a character" in capsys.readouterr().err


def test_a_pattern_is_expanded_as_a_shell_would(run, shot, tmp_path, capsys):
    (folder := tmp_path / "[shots]").mkdir()
    for name in ("a.toml", "b.toml", "c.txt"):
        (folder / name).write_text(SHOT.replace("set.blend", "../set.blend"))
    assert run(folder / "*.toml", "--check", "--workers=1") == 0 and "2 jobs: 2 succeeded" in capsys.readouterr().out
    assert run(folder / "*.tom") == 2 and "No shot file matches" in capsys.readouterr().err


def test_a_job_that_takes_too_long_is_stopped(shot, tmp_path):
    ((_, outcome),) = workers.locally(1, workers.WorkerSettings(timeout=0.01), [batch.job_of(shot, tmp_path, [])])
    assert outcome.code == 3 and "was stopped" in outcome.reason


def dask_worker(cluster, folder):
    """Start one. It imports from its folder before anywhere else."""
    command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--nthreads=1"]
    command += ["--no-nanny", "--no-dashboard", f"--local-directory={folder}"]
    command += [f"--{name.replace('_', '-')}={value}" for name, value in LOOPBACK.items()]
    return subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)


@needs_dask
def test_a_cluster_without_workers_says_so(shot, tmp_path, capsys):
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster:
        assert (
            run_afresh(shot, "--scheduler", cluster.scheduler_address, "--timeout=1", "--output", tmp_path / "out") == 3
        )
    assert "has no workers. Start some with `dask worker" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("source", "words"),
    [("def version(): return '0.0.1'", "has Waypose 0.0.1, and this is"), ("import no_such_module", "cannot load")],
)
@needs_dask
def test_a_worker_with_another_waypose_is_named(shot, tmp_path, capsys, source, words):
    (package := tmp_path / "waypose/cli").mkdir(parents=True)
    for path in (package.parent / "__init__.py", package / "__init__.py"):
        path.touch()
    (package / "jobs.py").write_text(source)
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster:
        worker = dask_worker(cluster, tmp_path)
        try:
            (address,) = until(lambda: list(cluster.scheduler.workers))
            assert run_afresh(shot, "--scheduler", cluster.scheduler_address, "--output", tmp_path / "out") == 2
        finally:
            worker.kill()
    errors = capsys.readouterr().err
    assert f"The worker at '{address}'" in errors and words in errors and not (tmp_path / "out").exists()


@needs_dask
def test_a_cluster_finishes_though_a_worker_is_killed(shot, tmp_path, capsys):
    out = tmp_path / "out"
    sabotage(shot, "os.kill(os.getppid(), 9)")  # the cluster's worker that started it
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster:
        started = [dask_worker(cluster, tmp_path) for _ in range(2)]
        try:
            until(lambda: len(cluster.scheduler.workers) == 2)
            options = "--scheduler", cluster.scheduler_address, "--output", out, "--allow-scripts"
            assert run_afresh(shot, "--seeds=0-3", *options) == 0 and len(cluster.scheduler.workers) == 1
        finally:
            for process in started:
                process.kill()
    assert "4 succeeded" in capsys.readouterr().out and len(list(out.glob("shot/seed-*/clip.bvh"))) == 4
