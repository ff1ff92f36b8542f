"""The folder of the user's own agents: which files are agents, and which are their helpers."""

import ast
import symtable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from cartpole_core.home import home


def agents_folder() -> Path:
    return home() / "agents"


class Outline(NamedTuple):
    imports: frozenset[str] = frozenset()
    has_learn: bool = True
    reports: bool = False


@lru_cache(maxsize=256)
def outline_of(source: bytes) -> Outline:
    try:
        module = ast.parse(source)
        names = symtable.symtable(ast.unparse(module), "", "exec").get_identifiers()
    except (SyntaxError, ValueError, RecursionError):
        return Outline()
    nodes = list(ast.walk(module))
    imports = {each.name for node in nodes if isinstance(node, ast.Import) for each in node.names}
    imports |= {node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)}
    called = {ast.unparse(node.func).rpartition(".")[2] for node in nodes if isinstance(node, ast.Call)}
    reports = "report" in called and "cartpole_core" in imports
    return Outline(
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
    outlines = {path: outline_of(source) for path, source in _sources().items()}
    imported = {name for path, each in outlines.items() for name in each.imports - {path.stem}}
    return {
        path.stem: path
        for path, each in outlines.items()
        if each.has_learn or each.reports or path.stem not in imported
    }


def helpers_of(path: Path) -> tuple[bytes, ...]:
    """The files beside it that it imports, directly or not. An edit to one is an edit to the agent."""
    sources, found = _sources(), [path]
    for each in found:
        imports = outline_of(sources.get(each, b"")).imports
        for package in sorted({path.parent / name.partition(".")[0] for name in imports if name} - {path}):
            sources |= {inner: inner.read_bytes() for inner in sorted(package.rglob("*.py"))}
            found += [
                other for other in sources if package in (other.with_suffix(""), *other.parents) and other not in found
            ]
    return tuple(sources[each] for each in found[1:])
