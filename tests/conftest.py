"""The fixtures that all folders share, and the end of a run."""

import os
import sys
from functools import partial

import bpy
import pytest
import scenes
import studio
from hypothesis import settings

import waypose

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def extension():
    waypose.register()
    yield
    waypose.unregister()


@pytest.fixture
def blender():
    """Open an empty file."""
    scenes.new_file()


@pytest.fixture(scope="session")
def figure_file(extension, tmp_path_factory):
    """Return the path of a .blend with the mannequin on a floor. Reading it is quicker than building them."""
    scenes.new_file()
    scenes.floor()
    scenes.character()
    path = tmp_path_factory.mktemp("figure") / "figure.blend"
    bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True, compress=False)
    return path


@pytest.fixture
def figure(figure_file):
    """Open an unsaved file with the mannequin on a floor, and return its armature."""
    bpy.ops.wm.read_homefile(filepath=str(figure_file))
    scenes.update()
    return bpy.data.objects["Mannequin"]


@pytest.fixture
def shelves(figure):
    """Add a bookcase in front of the mannequin, and return its parts."""
    return scenes.bookcase()


@pytest.fixture(scope="session")
def takes(extension, tmp_path_factory):
    """Return a function that appends the studio's actions to the open file, by name."""
    studio.record(path := tmp_path_factory.mktemp("studio") / "takes.blend")
    return partial(studio.actions, path)


def pytest_sessionfinish(session, exitstatus):
    """Keep the exit code for `pytest_unconfigure`. One of xdist's workers has sent its results by then."""
    session.config.exit_code = int(exitstatus)


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """Skip Python's shutdown, in which bpy can hang."""
    if hasattr(config, "exit_code"):
        sys.stdout.flush()
        os._exit(config.exit_code)
