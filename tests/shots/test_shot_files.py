"""Shot files as people save them, without Blender."""

import math
import os
import tomllib
from pathlib import Path

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from waypose.api import PlanError, Step, Style
from waypose.shots import files, paths
from waypose.shots.steps import MOST_STEPS, STEP_OPTIONS

PLAIN = """version = 1
scene = "sets/Küche.blend"
outputs = ["out/shot.blend"]

[[characters]]
name = "Zoë"
steps = [{ do = "walk", target = [1, 2.5, 0], facing = 90 }, { do = "pick_up", prop = "Mug", hand = "L" }]
"""
VALUES = st.recursive(
    st.one_of(st.booleans(), st.integers(), st.floats(), st.text(max_size=4), st.dates()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["bounce", "name"]), inner, max_size=2),
    max_leaves=4,
)


def refusal(text):
    with pytest.raises(PlanError) as caught:
        files.parse(text.encode() if isinstance(text, str) else text)
    assert caught.value.status == "bad_input"
    return str(caught.value)


def test_a_plain_file():
    walk, pick = files.parse(PLAIN.encode()).characters["Zoë"]
    assert walk == Step("walk", (1.0, 2.5, 0.0), facing=math.pi / 2) and pick == Step("pick_up", prop="Mug", hand="L")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_encodings_and_line_endings_make_no_difference(encoding, ending):
    assert files.parse(PLAIN.replace("\n", ending).encode(encoding)) == files.parse(PLAIN.encode())


def test_letter_case_makes_no_difference():
    text = PLAIN.replace("version", "Version").replace("[[characters", "[[CHARACTERS").replace("pick_up", "Pick Up")
    assert files.parse(text.replace('hand = "L"', 'Hand = "left"').encode()) == files.parse(PLAIN.encode())


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("target", "traget", "Zoë, step 1: Unknown key 'traget'. Did you mean 'target'?"),
        ('"pick_up"', '"pickip"', "Did you mean 'pick_up'?"),
        ("outputs", "output", "Did you mean 'outputs'?"),
        ("facing", "max_speed", "Walk To has no option `max_speed`"),
        ("version = 1", "version = 2", "Update Waypose"),
        ("version = 1", "", "version = 1"),
        ("[1, 2.5, 0]", "[1, nan, 0]", "three finite numbers"),
        ("sets/", "C:\\sets\\", "single quotes"),
        ('"Mug"', "\u201cMug\u201d", "curly quotes"),
        ("out/shot.blend", "../shot.blend", "outside the output folder"),
        ("out/shot.blend", "/tmp/shot.blend", "outside the output folder"),
        ("out/shot.blend", "C:/shot.blend", "outside the output folder"),
        ("out/shot.blend", "nul.blend", "not a file name"),
        ("out/shot.blend", "shot.blender", "Did you mean '.blend'?"),
        ("steps = [", "steps = [" + '{ do = "wait" },' * MOST_STEPS, "the limit is 200"),
        ("steps = [", "steps = [" + '{ do = "wait", seconds = 600 },' * 4, "the limit is 1,800 s"),
        ("version = 1", "version = 1\n#" + "x" * files.MOST_BYTES, "1,000,000 bytes"),
        ("[1, 2.5, 0]", "[" * 5000 + "]" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named(old, new, words):
    assert words in refusal(PLAIN.replace(old, new))


def test_a_legacy_encoding_is_named():
    assert "Line 2" in refusal(PLAIN.encode("cp1252"))


@given(st.sampled_from(files.KEYS), st.sampled_from(["do", *STEP_OPTIONS]), VALUES)
def test_any_value_anywhere_is_read_or_refused(top, option, value):
    document = tomllib.loads(PLAIN)
    steps = [{"do": kind, option: value} for kind in ("walk", "pick_up", "wait_for", "carry_together")]
    for changed in ({top: value}, *({"characters": [{"name": "A", "steps": [step]}]} for step in steps)):
        try:
            shot = files.from_document(document | changed)
        except PlanError as error:
            assert error.status == "bad_input"
        else:
            assert (
                files.parse(tomli_w.dumps(files.to_document(shot)).encode()).characters.keys() == shot.characters.keys()
            )


def test_what_is_written_reads_the_same(tmp_path):
    steps = (Step("walk", "Door", via=[(1, 2, 3), "Hall"], style=Style(bounce=0.5), facing=math.radians(33.3)),)
    shot = files.ShotFile({"A": steps, "B": ()}, "a.blend", None, 24.0, 7, "Set", ("a.mp4",), files.Preview(every=2))
    files.write(shot, tmp_path / "a.toml")
    assert files.read(tmp_path / "a.toml") == shot


def test_a_scene_is_found_by_a_windows_path_in_any_case(tmp_path):
    (tmp_path / "Sets").mkdir()
    (scene := tmp_path / "Sets/Room.blend").touch()
    assert paths.find(".\\sets\\ROOM.blend", tmp_path, "scene") == scene.resolve()
    with pytest.raises(PlanError, match=r"Did you mean 'Room\.blend'"):
        paths.find("sets/rom.blend", tmp_path, "scene")


def test_an_output_is_never_an_input(tmp_path):
    (scene := tmp_path / "set.blend").touch()
    (tmp_path / "same.blend").hardlink_to(scene)
    with pytest.raises(PlanError, match="overwrite an input"):
        paths.output_path(tmp_path, "same.blend", [scene])


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps symbolic links for administrators, and Wine makes none")
def test_an_output_is_never_beyond_a_link(tmp_path):
    (folder := tmp_path / "out").mkdir()
    (folder / "up").symlink_to(tmp_path)
    with pytest.raises(PlanError, match="outside"):
        paths.output_path(folder, "up/new.blend", [])


def test_a_write_that_breaks_off_leaves_the_old_file(tmp_path):
    (path := tmp_path / "a.json").write_text("old")
    with pytest.raises(ZeroDivisionError), paths.replacing(path) as draft:
        draft.write_text("half")
        draft.write_text(str(1 / 0))
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_the_examples_are_valid():
    examples = list(Path(__file__).parents[2].glob("examples/*.toml"))
    assert examples and all(files.read(path).characters for path in examples)


def test_a_draft_has_the_rights_of_any_new_file(tmp_path):
    """On Windows, a file keeps those of the folder that it was written in."""
    (plain := tmp_path / "plain").mkdir()
    with paths.replacing(tmp_path / "a.json") as draft:
        draft.write_text("new")
        assert draft.parent.stat().st_mode == plain.stat().st_mode
