import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core import caching
from numba.extending import is_jitted

from cartpole_core.agents.registry import BUILT_IN
from cartpole_core.jit import kernel
from cartpole_core.kernels import cache as kernel_cache
from cartpole_core.kernels.shared_code import shared_code_hash, shared_modules
from tests.harness import ROOT


def double(x):
    return 2 * x


def after_a_restart(x=21):
    """The answer, and whether it came from the cache."""
    compiled = kernel(double)
    return repr(compiled(x)), bool(compiled.stats.cache_hits)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_cache, "FOLDER", tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def package(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(ROOT / "cartpole_core", tmp_path / "cartpole_core", ignore=ignore)


DAMAGE = {
    "empty": lambda whole: b"",
    "cut short": lambda whole: whole[: len(whole) // 2],
    "with a hole": lambda whole: whole[:100] + bytes(len(whole[100:600])) + whole[600:],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_file_heals(folder, pattern, damage):
    after_a_restart()
    [file] = folder.rglob(pattern)
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [after_a_restart(), after_a_restart()] == [("42", False), ("42", True)]


def test_a_full_disk_stops_nothing_and_leaves_no_wrong_code(folder, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    after_a_restart(21)
    next(folder.rglob("*.nbi")).unlink()
    with (
        monkeypatch.context() as patch
    ):  # The new index fits, and names the data file that holds the code for integers.
        patch.setattr(caching.IndexDataCacheFile, "_save_data", fail)
        assert after_a_restart(0.25) == ("0.5", False)
    assert [after_a_restart(0.25), after_a_restart(0.25)] == [("0.5", False), ("0.5", True)]


def test_without_its_folder_nothing_is_cached_elsewhere(folder):
    folder.write_text("in the way")
    assert [after_a_restart(), after_a_restart()] == [("42", False)] * 2


def test_a_shared_constant_is_never_served_stale(package):
    def position():
        code = "from cartpole_core.world.physics import *; print(advance(world_of(Task()), (0., 1., 0., 0.), 0.)[0])"
        environment = os.environ | {"XDG_CACHE_HOME": str(package.parent / "cache")}
        return float(subprocess.check_output([sys.executable, "-B", "-c", code], cwd=package.parent, env=environment))

    before, task = position(), package / "world/task.py"
    task.write_text(task.read_text("utf-8").replace("STEP_SECONDS = 0.02", "STEP_SECONDS = 0.04"), "utf-8")
    assert (before, position()) == (0.02, 0.04)


def test_every_kernel_is_shared_or_an_agents_own():
    loaded = [module for name, module in list(sys.modules.items()) if name.startswith("cartpole_core.")]
    with_kernels = {each.__module__ for module in loaded for each in vars(module).values() if is_jitted(each)}
    own = {agent.settings.__module__ for agent in BUILT_IN.values()}
    shared = shared_modules(ROOT / "cartpole_core").keys()
    assert with_kernels <= shared | own
    assert not shared & own


def test_pages_commands_and_line_endings_leave_the_hash_alone(package):
    for path in [
        *package.glob("api/*.py"),
        package / "__init__.py",
        *package.glob("ui/*.py"),
        *package.glob("cli/*.py"),
    ]:
        path.write_bytes(path.read_bytes() + b"# edited\n")
    for path in package.rglob("*.py"):
        path.write_text(path.read_text("utf-8"), "utf-8", newline="\r\n")
    assert shared_code_hash(package) == kernel_cache.SHARED_CODE_HASH


def test_shared_code_is_found_wherever_it_lies_and_however_it_is_imported(tmp_path):
    files = {
        "agents/one": "from lab.agents import (\n    two as base,\n)\nimport lab.a\nAGENT = 1\n@kernel\n",
        "agents/two": "from .common.b import B\nAGENT = 2",
        "agents/common/b": "from ... import c\nfrom lab.nn import D",
        "nn/__init__": "D = 1",
        "nn/deep/e": "@jit.small_kernel\ndef f(): ...",
        "a": "",
        "c": "",
        "page": "from lab.jit import is_compiling\nfrom lab.agents.one import AGENT",
    }
    for name, source in files.items():
        (path := Path(tmp_path, "lab", f"{name}.py")).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    expected = {f"lab.{name.replace('/', '.')}" for name in files.keys() - {"agents/one", "page"}}
    assert shared_modules(tmp_path / "lab").keys() == expected
