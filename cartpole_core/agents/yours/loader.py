"""The user's own agents: the Python files in one folder.

This process never runs them. It reads their settings from the source, and `adapter` runs them.
"""

import ast
import keyword
import re
import symtable
from collections import namedtuple
from contextlib import suppress
from functools import lru_cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from cartpole_core.agents.contract import Agent
from cartpole_core.agents.yours.adapter import Code, learn_in_child
from cartpole_core.agents.yours.exercises import exercise_of
from cartpole_core.errors import LabError, unknown
from cartpole_core.home import home
from cartpole_core.limits import MAX_STEPS
from cartpole_core.settings import Setting

DEFAULT_BUDGET = 50_000
_PARTS = ("default", "low", "high", "log", "choices", "label", "help")
_UP_FRONT = 4
_EXAMPLES = {"SETTINGS": '{"rate": {"default": 0.1, "low": 0, "high": 1}}', "BUDGET": "50_000", "FROM": '"dqn"'}


def agents_folder() -> Path:
    return home() / "agents"


class _Outline(NamedTuple):
    imports: frozenset[str] = frozenset()
    has_learn: bool = True
    reports: bool = False


@lru_cache(maxsize=256)
def _outline(source: bytes) -> _Outline:
    try:
        module = ast.parse(source)
        names = symtable.symtable(ast.unparse(module), "", "exec").get_identifiers()
    except (SyntaxError, ValueError, RecursionError):
        return _Outline()
    nodes = list(ast.walk(module))
    imports = {each.name for node in nodes if isinstance(node, ast.Import) for each in node.names}
    imports |= {node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)}
    called = {ast.unparse(node.func).rpartition(".")[2] for node in nodes if isinstance(node, ast.Call)}
    reports = "report" in called and "cartpole_core" in imports
    return _Outline(
        frozenset(imports), "learn" in names and not (reports and any(map(_is_other_learn, module.body))), reports
    )


def _is_other_learn(node: ast.stmt) -> bool:
    """Many scripts call their own update step learn."""
    if not (isinstance(node, ast.FunctionDef) and node.name == "learn"):
        return False
    yields = any(isinstance(each, ast.Yield | ast.YieldFrom) for each in ast.walk(node))
    return not (yields or "settings" in [each.arg for each in node.args.args])


def _sources() -> dict[Path, bytes]:
    """One that cannot be read says so when it is chosen."""
    found = {path: b"" for path in sorted(agents_folder().glob("[!.]*.py")) if path.is_file()}
    for path in found:
        with suppress(OSError):
            found[path] = path.read_bytes()
    return found


def agent_files() -> dict[str, Path]:
    """A file that another imports is only a helper, unless it learns too."""
    outlines = {path: _outline(source) for path, source in _sources().items()}
    imported = {name for path, each in outlines.items() for name in each.imports - {path.stem}}
    return {
        path.stem: path
        for path, each in outlines.items()
        if each.has_learn or each.reports or path.stem not in imported
    }


def _helpers_of(path: Path) -> tuple[bytes, ...]:
    """The files beside it that it imports, directly or not. An edit to one is an edit to the agent."""
    sources, found = _sources(), [path]
    for each in found:
        imports = _outline(sources.get(each, b"")).imports
        for package in sorted({path.parent / name.partition(".")[0] for name in imports if name} - {path}):
            sources |= {inner: inner.read_bytes() for inner in sorted(package.rglob("*.py"))}
            found += [
                other for other in sources if package in (other.with_suffix(""), *other.parents) and other not in found
            ]
    return tuple(sources[each] for each in found[1:])


def write_starter(key: str, twin: str | None = None, is_exercise: bool = False) -> Path:
    """The starter or, with `twin`, that agent's textbook form."""
    if twin is None and is_exercise:
        raise LabError("An exercise needs its algorithm.", "Name it with --from, such as --from reinforce.")
    if twin is None:
        source = (files(__package__) / "starter.txt").read_text("utf-8")
    else:
        source = exercise_of(twin).blanked if is_exercise else exercise_of(twin).solution
    if not re.fullmatch(r"\w[\w-]{0,39}", key):
        raise LabError(f"An agent's key is up to 40 letters, digits, dashes and underscores, not {key[:60]!r}.")
    path = agents_folder() / f"{key}.py"
    if path.exists():
        raise LabError(f"{path} already exists. Edit it, or choose another key.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source, "utf-8")
    except OSError as error:
        raise LabError(f"Cannot write {path}: {error.strerror}.") from error
    return path


def read_agent(path: Path) -> Agent:
    try:
        return agent_from(path, path.read_bytes(), _helpers_of(path))
    except OSError as error:
        raise LabError(f"Cannot read {path}: {error.strerror}.") from error


@lru_cache(maxsize=64)
def agent_from(path: Path, source: bytes, helpers: tuple[bytes, ...] = ()) -> Agent:
    summary, budget, settings, problem = "", DEFAULT_BUDGET, {}, None
    line, exercise, outlines = 1, None, [_outline(each) for each in (source, *helpers)]
    is_script = any(each.reports for each in outlines) and not outlines[0].has_learn
    uses_torch = any(name.partition(".")[0] == "torch" for each in outlines for name in each.imports)
    try:
        module = ast.parse(source)
        summary = (ast.get_docstring(module) or "").partition("\n")[0]
        for name, node in _constants(module):
            line = node.lineno
            if name == "BUDGET":
                declared = Setting("", "", 1, MAX_STEPS, name=name, kind=int)
                budget = int(declared.check(_literal(node, name, int | float)))
            elif name == "FROM":
                exercise = exercise_of(_literal(node, name, str))
            else:
                settings = _literal(node, name, dict)
                settings = {key: checked_setting(key, settings[key], place) for place, key in enumerate(settings)}
    except SyntaxError as error:
        problem = f"{path}, line {error.lineno or 1}: SyntaxError: {error.msg}."
    except (LabError, ValueError) as error:
        problem = f"{path}, line {line}: {error}"
    return Agent(
        path.stem,
        path.stem,
        summary or "An agent of your own.",
        declaration({} if problem else settings),
        partial(learn_in_child, Code(path, source, str(path), is_script, uses_torch)),
        budget,
        your_source=b"".join([source, *helpers]) or b"\n",
        problem=problem,
        twin=exercise.agent if exercise else None,
        learns_chances=bool(exercise and exercise.learns_chances),
    )


def _constants(module: ast.Module) -> list[tuple[str, ast.expr]]:
    found = []
    for node in module.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name) and target.id in _EXAMPLES:
                found.append((target.id, node.value))
    return found


def _literal(node: ast.expr, name: str, kind: Any) -> Any:
    try:
        value = ast.literal_eval(node)
    except (ValueError, TypeError):
        value = None
    if not isinstance(value, kind):
        raise LabError(f"{name} must be written out in plain values, like {name} = {_EXAMPLES[name]}.")
    return value


def checked_setting(name: Any, parts: Any, place: int) -> Setting:
    if not (isinstance(name, str) and name.isidentifier()) or keyword.iskeyword(name) or name[0] == "_":
        raise LabError(f"{name!r} cannot be a setting's name. Use one like learning_rate.")
    if not isinstance(parts, dict) or not isinstance(parts.get("default"), int | float | str):
        raise LabError(f'The setting {name} needs a "default": a number, True or False, or a choice.')
    for part in parts.keys() - set(_PARTS):
        raise unknown(f"part of the setting {name} called", part, _PARTS)
    kind, choices = type(parts["default"]), parts.get("choices", ())
    low, high = (parts.get("low"), parts.get("high")) if kind in (int, float) else (0, 1)
    if not (isinstance(low, int | float) and isinstance(high, int | float) and -1e15 < low < high < 1e15):
        raise LabError(f'The setting {name} needs a "low" and a higher "high".')
    if parts.get("log") and low <= 0:
        raise LabError(f'The setting {name} is on a log scale, so its "low" must be above 0.')
    if not isinstance(choices, list | tuple) or (kind is str) != bool(choices):
        raise LabError(f'The setting {name} needs "choices", a list of words, exactly if its default is a word.')
    if kind is int and float in (type(low), type(high)):
        kind = float
    setting = Setting(
        str(parts.get("label", name.replace("_", " ").capitalize())),
        str(parts.get("help", f"settings.{name}")),
        low,
        high,
        bool(parts.get("log")),
        tuple(map(str, choices)),
        place < _UP_FRONT,
        name,
        kind,
        parts["default"],
    )
    setting.check(setting.default)
    return setting


def declaration(settings: dict[str, Setting]) -> Any:
    """The NamedTuple that a built-in agent would have written."""
    defaults = [setting.check(setting.default) for setting in settings.values()]
    declared = namedtuple("Settings", settings, defaults=defaults)  # type: ignore[misc]
    declared.__annotations__ = {name: Annotated[each.kind, each] for name, each in settings.items()}
    return declared
