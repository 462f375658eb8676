"""Carry one job out in this process: open the scene, plan the shot and write the outputs."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import bpy

from .. import api
from ..planners.errors import PlanError
from ..shots import files, formats, paths
from ..shots.files import ShotFile
from ..shots.values import bad, hint
from . import exports, preview, report
from .jobs import OK, UNWRITABLE, JobOutcome, ShotJob, state_of

IMPORT_RATE = 30  # frames a second, for a scene whose file has none
UNTRUSTED = (
    "The scene has scripts or drivers that were not run. If you trust it and it needs them, add --allow-scripts."
)


class Output(NamedTuple):
    """One file that a job writes."""

    path: Path
    character: str | None = None  # whose motion a BVH file has
    crowd: int = 0  # the index of the crowd whose tracks a CSV file has


def carry_out(job: ShotJob) -> JobOutcome:
    """Plan a job's shot and write its outputs. After a refusal, only the reports are written."""
    shot = job.shot
    inputs = [Path(job.source)]
    states: dict[str, list[int]] = {}
    written: list[str] = []
    losses: list[str] = []
    crowds: list[api.Crowd] = []
    planned = refusal = None
    try:
        try:
            if scene := shot.scene_path(Path(job.source).parent):
                inputs.append(scene)
            open_scene(shot, scene, job.allows_scripts)
            _load_steps(shot)
            inputs += _linked_files(shot)
            inputs += [part for path in inputs for part in paths.parts_of(path)]
            states = {str(path): state_of(path) for path in inputs[1:]}  # the shot file counts by what it says
            outputs = list(_outputs(job, inputs))
            planned = api.shot()
            if job.only_checks:
                counts = f"{len(planned.steps)} steps, " + (f"{len(shot.crowds)} crowds, " if shot.crowds else "")
                return JobOutcome(OK, lines=[f"{counts}{len(outputs)} outputs, and nothing wrong."])
            planned = api.plan_shot(seed=shot.seed) if planned.steps else planned
            if shot.crowds:
                bpy.context.scene.frame_set(bpy.context.scene.frame_start)
            planned = _with_crowds(planned, crowds := api.plan_crowds(shot))
        except PlanError as error:
            refusal, planned, outputs = error, planned and api.shot(), []
        if planned and bpy.app.autoexec_fail:
            planned = replace(planned, messages=(*planned.messages, UNTRUSTED))
        reports = [] if job.only_checks else [name for name in shot.outputs if name.lower().endswith(".json")]
        found = report.build(job, planned, crowds, refusal) if reports else {}
        for output in sorted(outputs, key=lambda output: _writing_order(output.path)):
            if planned and output.path.suffix.lower() != ".json":
                losses += _write(output, shot, planned)
                written.append(str(output.path))
        for name in reports:
            report.write(found, written, losses, path := paths.output_path(Path(job.folder), name, inputs))
            written.append(str(path))
    except PlanError as error:
        return JobOutcome.of(refusal or error)
    except OSError as error:
        return JobOutcome(UNWRITABLE, f"Cannot write into '{job.folder}': {error.strerror or error}.", written)
    lines = [*report.in_words(planned, crowds), *losses] if planned else []
    return replace(JobOutcome.of(refusal) if refusal else JobOutcome(OK), written=written, lines=lines, inputs=states)


def open_scene(shot: ShotFile, path: Path | None, allows_scripts: bool) -> None:
    """Open or import the scene at a path, or build the shot's sample scene, and set the shot's frame rate."""
    operators: Any = bpy.ops
    bpy.context.preferences.filepaths.use_scripts_auto_execute = allows_scripts
    is_blend = path and path.suffix.lower() == ".blend"
    try:
        if is_blend:
            operators.wm.open_mainfile(filepath=str(path), load_ui=False, use_scripts=allows_scripts)
        else:
            operators.wm.read_homefile(use_empty=True, use_factory_startup=True)
        if path and not is_blend:
            _import(path, shot.fps or IMPORT_RATE)
    except RuntimeError as error:
        raise bad(f"Blender cannot open the scene '{path}': {formats.cause_of(error)}") from None
    if shot.sample:
        empty: Any = bpy.context.scene
        {"bookcase": api.demo_scene, "house": api.house_scene, "station": api.station_scene}[shot.sample]()
        bpy.data.scenes.remove(empty)
    if bpy.context.mode != "OBJECT":
        operators.object.mode_set(mode="OBJECT")
    if shot.fps:
        _set_rate(shot.fps)


def _import(path: Path, fps: float) -> None:
    """Import a scene, such that a second of its animation takes `fps` frames."""
    kind, render = formats.KINDS[path.suffix.lower()], bpy.context.scene.render
    render.fps = round(fps)
    render.fps_base = fps / render.fps  # glTF's importer multiplies the two, where Blender divides
    with formats.enabled(kind, bpy.context.preferences):
        getattr(bpy.ops.import_scene, kind)(filepath=str(path))


def _set_rate(fps: float) -> None:
    bpy.context.scene.render.fps, bpy.context.scene.render.fps_base = round(fps), round(fps) / fps


def _linked_files(shot: ShotFile) -> list[Path]:
    """Return the other files that the scene and its shot are made of."""
    clips = [name for step in api.shot().steps for name in step.step.clip_files]
    clips += [name for crowd in shot.crowds for name in crowd.clip_files]
    clips += [clip.source for clip in api.listed_clips() if isinstance(clip.source, str)]
    return [Path(path) for path in (*bpy.utils.blend_paths(absolute=True), *map(bpy.path.abspath, clips))]


def _load_steps(shot: ShotFile) -> None:
    """Give the scene a shot file's steps, and refuse whatever can be known to be wrong without planning.

    A file without characters leaves the scene its own shot list.
    """
    if shot.characters:
        api.import_shot(shot)
    api.plan_crowds(shot, only_checks=True)
    for crowd in api.crowds() if shot.crowds else ():
        api.clear_crowd(crowd)
    if not ((steps := api.shot().steps) or shot.crowds):
        raise bad("Neither the file nor the scene has any steps. Add [[characters]], each with [[characters.steps]].")
    for step in steps:
        if step.status == "bad_input" and step.state == "new":
            raise bad(f"{step.character}, step {step.number}: {step.reason}")
    for name in report.characters_of(steps):
        api.bone_map(name)
    cameras = [obj.name for obj in bpy.context.scene.objects if obj.type == "CAMERA"]
    if (camera := shot.preview.camera) and camera.casefold() not in map(str.casefold, cameras):
        raise bad(f"The scene has no camera named '{camera}'.{hint(camera, cameras)}")


def _with_crowds(planned: api.Shot, crowds: list[api.Crowd]) -> api.Shot:
    """Return a planned shot whose frames and messages include those of some crowds."""
    frames = [frame for frame in (planned.frame_start, planned.frame_end) if frame is not None]
    frames += [frame for crowd in crowds for frame in (crowd.frame_start, crowd.frame_end)]
    messages = (*planned.messages, *(message for crowd in crowds for message in crowd.messages))
    return replace(
        planned, frame_start=min(frames, default=None), frame_end=max(frames, default=None), messages=messages
    )


def _outputs(job: ShotJob, inputs: list[Path]) -> Iterator[Output]:
    """Yield the files that a job is to write, and raise now if their folder cannot be written."""
    folder = Path(job.folder)
    characters = report.characters_of(api.shot().steps)
    for name in job.shot.outputs:
        if name.lower().endswith(".csv"):
            count = len(job.shot.crowds or api.crowds())
            if not count:
                raise bad(f"The output '{name}' is for a crowd's tracks, and there is no crowd. Add [[crowds]].")
            for index in range(count):
                numbered = f"{name[:-4]}-{index + 1}.csv" if count > 1 else name
                yield Output(paths.output_path(folder, numbered, inputs), crowd=index)
            continue
        if not name.lower().endswith(".bvh"):
            yield Output(paths.output_path(folder, name, inputs))
            continue
        if not characters:
            raise bad(f"The output '{name}' is for a character with steps, and there is none. Write a .glb or an .fbx.")
        names = [bpy.path.clean_name(character) for character in characters]
        for number, (character, own) in enumerate(zip(characters, names, strict=True), 1):
            own = f"{own}-{number}" if list(map(str.casefold, names)).count(own.casefold()) > 1 else own
            named = f"{name[:-4]}-{own}.bvh" if len(names) > 1 else name
            yield Output(paths.output_path(folder, named, inputs), character)
    if not job.only_checks:
        with paths.drafting(folder):
            pass


def _writing_order(path: Path) -> int:
    """Rank an output by how much its writing changes the scene. An exporter mends meshes, and a preview adds lights."""
    return 0 if (ending := path.suffix.lower()) == ".blend" else 2 if ending in preview.ENDINGS else 1


def _write(output: Output, shot: ShotFile, planned: api.Shot) -> list[str]:
    """Write one output, and return the messages about what it could not hold."""
    scene, path, ending = bpy.context.scene, output.path, output.path.suffix.lower()
    assert planned.frame_start is not None and planned.frame_end is not None
    scene.frame_start, scene.frame_end = min(scene.frame_start, planned.frame_start), planned.frame_end
    scene.frame_set(scene.frame_start)
    try:
        with files.within(path.name):
            if ending in preview.ENDINGS:
                preview.render(path, shot.preview, planned)
            elif ending == ".csv":
                api.export_tracks(path, api.crowds()[output.crowd])
            else:
                return exports.write(path, output.character)
    except RuntimeError as error:
        raise OSError(f"Blender could not make '{path.name}': {formats.cause_of(error)}".rstrip(".")) from None
    return []
