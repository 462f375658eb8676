import os
import sys
from functools import partial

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
    scenes.new_file()


@pytest.fixture
def figure(blender):
    """The mannequin, on a floor."""
    scenes.floor()
    return scenes.character()


@pytest.fixture(scope="session")
def takes(extension, tmp_path_factory):
    """Call it with names to have those of the studio's actions. Ask for it before any scene."""
    studio.record(path := tmp_path_factory.mktemp("studio") / "takes.blend")
    return partial(studio.actions, path)


def pytest_sessionfinish(session, exitstatus):
    session.config.exit_code = int(exitstatus)


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """Skip Python's shutdown, in which bpy can hang."""
    if hasattr(config, "exit_code"):
        sys.stdout.flush()
        os._exit(config.exit_code)
