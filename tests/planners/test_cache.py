"""Compiled kernels are kept between runs, and whatever makes one unfit has it compiled again."""

import os
import subprocess
import sys

import pytest

from waypose.planners import cache, compiled

FACTOR = 2.0
# Where Blender on Windows keeps an extension's files, when it came from the Store and the user has the longest name.
WINDOWS_ROOT = (
    rf"C:\Users\{'x' * 20}\AppData\Local\Packages\BlenderFoundation.Blender_{'x' * 13}\LocalCache\Roaming"
    r"\Blender Foundation\Blender\4.5\extensions\.user\user_default\waypose\cache"
)


@compiled.inner
def scaled(value):
    return FACTOR * value


def scaled_plus_one(value):
    return scaled(value) + 1


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty cache."""
    monkeypatch.setenv(cache.VARIABLE, str(tmp_path))
    monkeypatch.setattr(compiled, "KERNELS", [])
    cache.folder.cache_clear()
    yield cache.folder()
    cache.folder.cache_clear()


def is_compiled_again():
    """Call the kernel as a new run would."""
    fresh = compiled.kernel(scaled_plus_one)
    assert fresh(3.0) == 7
    return bool(fresh.stats.cache_misses)


DAMAGE = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "one bit": lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_kernel_is_compiled_again_and_only_once(folder, damage):
    assert is_compiled_again() and not is_compiled_again()
    (path,) = folder.iterdir()
    cache.mark_filled("toy")
    cache._filled.clear()
    assert cache.is_filled("toy")
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    cache._filled.clear()
    assert not cache.is_filled("toy")  # so a child process compiles it, and the window stays live
    assert is_compiled_again() and not is_compiled_again() and cache.is_filled("toy")


def test_a_callees_constant_is_part_of_the_key(folder, monkeypatch):
    assert is_compiled_again()
    monkeypatch.setitem(globals(), "FACTOR", 3.0)
    assert is_compiled_again()


def test_a_cache_that_cannot_be_written_only_costs_time(folder):
    folder.rmdir()
    assert is_compiled_again() and is_compiled_again()


def test_paths_are_short_enough_for_windows(folder):
    is_compiled_again()
    cache.mark_filled(max(cache.GROUPS, key=len))
    assert max(len(f"{WINDOWS_ROOT}/{path.relative_to(cache.root())}") for path in folder.iterdir()) < 260


def test_another_processor_has_another_folder(folder):
    command = [sys.executable, "-c", "from waypose.planners import cache; print(cache.folder().name)"]
    own, other = (
        subprocess.check_output(command, env=os.environ | variables, text=True).strip()
        for variables in ({}, {"NUMBA_CPU_NAME": "generic"})
    )
    assert own == folder.name != other
