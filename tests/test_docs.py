"""The manual refers only to pages, headings, pictures and modules that exist, and its example of a skill works."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def prose(page):
    """Return a page's text without its blocks of code."""
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def links(page):
    """Return the file and the anchor of each relative link and picture. The anchor may be empty."""
    targets = [target.partition("#") for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in target]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in targets]


def anchors(page):
    """Return the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"(?m)^#+ (.+)$", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links_and_pictures_resolve(page):
    broken = [
        (path, anchor) for path, anchor in links(page) if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


@every_page
def test_named_modules_exist(page):
    """A path with a folder in it starts at the top of the repository, or inside `planners/` or `addon/`."""
    named = re.findall(r"`((?:\w+/)+\w+\.py)`", prose(page))
    homes = (ROOT, ROOT / "planners", ROOT / "addon")
    assert not [path for path in named if not any((home / path).is_file() for home in homes)]


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert not set(index.parent.glob("*.md")) - {index} - {path for path, _ in links(index)}


def test_every_picture_is_shown():
    assert not set((ROOT / "docs/images").iterdir()) - {path for page in PAGES for path, _ in links(page)}


USE_THE_SKILL = """
import os, sys
sys.path.insert(0, sys.argv[1])
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(1))  # bpy can hang in Python's shutdown
import bpy, waypose
from waypose import api

waypose.register()
bpy.ops.wm.read_homefile(use_empty=True)
bpy.ops.mesh.primitive_plane_add(size=10)
figure = api.add_mannequin()
head = figure.pose.bones[api.bone_map(figure)["head"]]
take = api.bow(figure, depth=40)
bpy.context.scene.frame_set(take.frame_end // 2)
assert head.head.y < -0.15, "it leans forward"
api.clear(figure)
assert bpy.ops.waypose.bow(character=figure.name, depth=10, frame=1) == {"FINISHED"}
api.add_step(figure, "wait")
api.add_step(figure, "bow", seconds=3)
steps = api.steps(figure)
assert [(step.depth, step.seconds) for step in steps] == [(10, 2), (25, 1), (25, 3)]
api.export_shot(path := os.path.join(sys.argv[1], "shot.toml"))
api.import_shot(path)
assert api.steps(figure) == steps and {step.state for step in api.plan_shot().steps} == {"planned"}
assert bpy.context.scene.waypose.bow_seconds == 2 and bpy.types.WAYPOSE_PT_bow.is_registered
try:
    api.change_step(figure, 3, seconds=11)
except api.PlanError as refusal:
    print("Refused:", refusal, flush=True)
os._exit(0)
"""


def test_the_architecture_pages_skill_works_in_four_files(tmp_path):
    section = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").partition("## How to add a skill")[2]
    package = tmp_path / "waypose"
    for name in ("addon", "cli", "operators", "planners", "shots", "ui"):
        shutil.copytree(ROOT / name, package / name)
    for name in ("__init__.py", "api.py"):
        shutil.copy(ROOT / name, package)
    files = ("shots/skills.py", "planners/manipulation/bow.py", "addon/skills/bow.py", "api.py")
    for file, code in zip(files, re.findall(r"(?s)```python\n(.*?)```", section), strict=True):
        with (package / file).open("a", encoding="utf-8") as source:
            source.write(f"\n\n{code}")
    done = subprocess.run([sys.executable, "-c", USE_THE_SKILL, tmp_path], capture_output=True, text=True)
    assert "from 1 to 10" in done.stdout, done.stderr
