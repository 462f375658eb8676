"""Read and write shot files. docs/shot-files.md describes the format."""

import json
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path, PurePosixPath
from typing import Any

from ..planners.errors import PlanError
from . import paths, values
from .crowds import MOST_CROWDS, CrowdPlan
from .skills import SKILLS
from .steps import LONGEST_SHOT, MOST_CHARACTERS, MOST_SEED, MOST_STEPS, STEP_OPTIONS, Step, kind_of, options_for
from .values import bad

FORMAT = 1  # the newest version of the format
MOST_BYTES = 1_000_000  # of a shot file
MOST_OUTPUTS = 32
SAMPLES = ("bookcase", "house", "station")
SCENES = (".blend", ".glb", ".gltf", ".fbx")
OUTPUTS = (".blend", ".glb", ".fbx", ".bvh", ".mp4", ".png", ".jpg", ".json", ".csv")
ENGINES = ("cycles", "workbench", "eevee")
KEYS = ("version", "scene", "sample", "fps", "seed", "obstacles", "outputs", "preview", "characters", "crowds")


@dataclass(frozen=True)
class Preview:
    """How pictures and videos are rendered."""

    width: int = 640
    height: int = 360
    engine: str = "cycles"
    samples: int = 8
    camera: str | None = None
    frame: int | None = None  # of a picture
    every: int = 1  # a video shows one in this many frames


@dataclass(frozen=True)
class ShotFile:
    """The checked contents of a shot file."""

    characters: Mapping[str, tuple[Step, ...]]  # in the order of their priority
    scene: str | None = None  # a path from the file's folder
    sample: str | None = None
    fps: float | None = None
    seed: int = 0
    obstacles: str | None = None
    outputs: tuple[str, ...] = ()
    preview: Preview = field(default_factory=Preview)
    crowds: tuple[CrowdPlan, ...] = ()  # each gives way to the characters, and to those before it

    def scene_path(self, folder: Path) -> Path | None:
        """Return the file of the scene, as found from the shot file's folder, or None for a sample scene."""
        if self.sample:
            return None
        if not self.scene:
            raise bad(f'No scene is named. Add a line such as scene = "set.blend", or sample = "{SAMPLES[-1]}".')
        path = paths.find(self.scene, folder, "scene")
        values.word(path.suffix, "kind of scene", SCENES)
        return path


@contextmanager
def within(where: object) -> Iterator[None]:
    """Put the place in the file, such as a step, before the text of any refusal that the block raises."""
    try:
        yield
    except PlanError as refusal:
        raise PlanError(refusal.status, f"{where}: {refusal}", refusal.where) from None


def read(path: Path) -> ShotFile:
    """Read and check a shot file, and find its clips' files from its folder."""
    try:
        with path.open("rb") as stream:
            data = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise bad(f"Cannot read the shot file '{path}': {error.strerror}.") from None
    return with_paths(parse(data), lambda name: paths.find(name, path.parent, "clip").as_posix())


def with_paths(shot: ShotFile, change: Callable[[str], str]) -> ShotFile:
    """Return a shot with `change` applied to the path of each clip file."""
    lists = {name: tuple(step.with_paths(change) for step in steps) for name, steps in shot.characters.items()}
    return replace(shot, characters=lists, crowds=tuple(crowd.with_paths(change) for crowd in shot.crowds))


def parse(data: bytes) -> ShotFile:
    """Return the shot that the bytes of a shot file describe."""
    if len(data) > MOST_BYTES:
        raise bad(f"The file has more than {MOST_BYTES:,} bytes, which is the limit for a shot file.")
    try:
        text = data.decode(json.detect_encoding(data))
        document = tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise bad(f"Line {line} is not Unicode text. Save the file with the encoding UTF-8.") from None
    except ValueError as error:
        raise bad(f"The file is not valid TOML: {error}.{_advice(text, str(error))}") from None
    except RecursionError:
        raise bad("The file is not a shot file: its brackets are nested too deeply.") from None
    return from_document(document)


def _advice(text: str, error: str) -> str:
    """Return a sentence on the likely cause of a TOML error, with a space before it, or nothing."""
    if "\\" in error or "hex value" in error:
        return " Write a path with forward slashes, or in single quotes."
    if any(mark in text for mark in "\u201c\u201d\u2018\u2019\u00a0"):
        return " It has curly quotes or no-break spaces in it. Use plain ones."
    return ""


def from_document(document: dict[str, Any]) -> ShotFile:
    """Check the tables of a shot file, and return the shot that they describe."""
    version: Any = next((value for key, value in document.items() if values.folded(key) == "version"), None)
    if values.is_number(version) and version > FORMAT:
        raise bad(f"The file has version {version}, and this Waypose reads up to {FORMAT}. Update Waypose.")
    top = values.table(document, "The file", KEYS)
    if version is None:
        raise bad(f"The file has no version. Make its first line: version = {FORMAT}")
    values.whole(version, "version", 1, FORMAT)
    if "scene" in top and "sample" in top:
        raise bad("The file has both a `scene` and a `sample`. Keep one.")
    with within("[preview]"):
        preview = _preview(top.get("preview", {}))
    return ShotFile(
        _characters(top.get("characters", [])),
        values.text(top["scene"], "scene") if "scene" in top else None,
        values.word(top["sample"], "sample", SAMPLES) if "sample" in top else None,
        values.amount(top["fps"], "fps", 1, 240, "frames a second") if "fps" in top else None,
        values.whole(top.get("seed", 0), "seed", 0, MOST_SEED),
        values.text(top["obstacles"], "obstacles") if "obstacles" in top else None,
        outputs_of(top.get("outputs", [])),
        preview,
        _crowds(top.get("crowds", [])),
    )


def outputs_of(value: object) -> tuple[str, ...]:
    """Return the checked names of the outputs, given one name or a list."""
    given = values.listed([value] if isinstance(value, str) else value, "outputs", MOST_OUTPUTS)
    names = tuple(paths.output_name(values.text(name, "outputs")) for name in given)
    for number, name in enumerate(names):
        with within(f"The output '{name}'"):
            values.word(PurePosixPath(name).suffix, "ending", OUTPUTS)
        if name.casefold() in map(str.casefold, names[:number]):
            raise bad(f"The output '{name}' is named twice.")
    return names


def _preview(value: object) -> Preview:
    given = values.table(value, "It", [item.name for item in fields(Preview)])
    ranges = {"width": (16, 4096), "height": (16, 4096), "samples": (1, 1024), "every": (1, 100), "frame": ()}
    found: dict[str, Any] = {key: values.whole(given[key], key, *span) for key, span in ranges.items() if key in given}
    found |= {"camera": values.text(given["camera"], "camera")} if "camera" in given else {}
    return Preview(**found, engine=values.word(given.get("engine", ENGINES[0]), "engine", ENGINES))


def _characters(value: object) -> dict[str, tuple[Step, ...]]:
    found: dict[str, tuple[Step, ...]] = {}
    if isinstance(value, dict):
        raise bad("Each character begins with [[characters]], in double brackets, and has a `name`.")
    for entry in values.listed(value, "characters", MOST_CHARACTERS):
        with within(f"Character {len(found) + 1}"):
            entry = values.table(entry, "It", ("name", "steps"))
            if not entry.get("name"):
                raise bad("It has no `name`. Give that of its armature.")
            if (name := values.text(entry["name"], "name")) in found:
                raise bad(f"'{name}' is listed twice. Put all of its steps in one list.")
            given = values.listed(entry.get("steps", []), "steps", MOST_STEPS)
        steps = []
        for number, options in enumerate(given, 1):
            with within(f"{name}, step {number}"):
                steps.append(_step(options))
        if (seconds := sum(step.seconds or 0 for step in steps)) > LONGEST_SHOT:
            raise bad(f"The steps of '{name}' take {seconds:,.0f} s or more, and the limit is {LONGEST_SHOT:,.0f} s.")
        found[name] = tuple(steps)
    return found


def _crowds(value: object) -> tuple[CrowdPlan, ...]:
    if isinstance(value, dict):
        raise bad("Each crowd begins with [[crowds]], in double brackets.")
    found = []
    for number, table in enumerate(values.listed(value, "crowds", MOST_CROWDS), 1):
        with within(f"Crowd {number}"):
            found.append(CrowdPlan.from_table(table))
    return tuple(found)


def _step(value: object) -> Step:
    given = values.table(value, "A step", ("do", *STEP_OPTIONS))
    if "do" not in given:
        raise bad(f"Say what it is with `do`. The choices are {', '.join(SKILLS)}.")
    kind = kind_of(given.pop("do"))
    return Step(kind, **{name: options_for(kind)[name].type.from_file(entry, name) for name, entry in given.items()})


def to_document(shot: ShotFile) -> dict[str, Any]:
    """Return the tables of a shot's file, without the values that are at their defaults."""
    plain = asdict(Preview())
    preview = {key: value for key, value in asdict(shot.preview).items() if value != plain[key]}
    characters = [{"name": name, "steps": list(map(_step_table, steps))} for name, steps in shot.characters.items()]
    top = vars(shot) | {"version": FORMAT, "preview": preview, "characters": characters}
    top["crowds"] = [crowd.to_table() for crowd in shot.crowds]
    return {key: top[key] for key in KEYS if top[key]}


def _step_table(step: Step) -> dict[str, Any]:
    declared = options_for(step.kind)
    return {"do": step.kind} | {name: declared[name].type.to_file(value) for name, value in step.options().items()}


def write(shot: ShotFile, path: Path) -> None:
    """Write a shot file, whole or not at all."""
    import tomli_w

    with paths.replacing(path) as draft:
        draft.write_bytes(tomli_w.dumps(to_document(shot)).encode())
