"""Finding and hashing the code that kernels and agents share.

It reads the source as text: what is loaded differs between processes, and `ast` is too slow for start-up.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

_KERNEL = re.compile(r"\n *@[\w.]*kernel\b")
_AGENT = re.compile(r"\nAGENT\b")
_IMPORT = re.compile(r"\n *(?:from ([\w.]+) )?import (\([^)]*\)|.*)")


def _read_modules(package: Path) -> dict[str, str]:
    """Each module's source by its dotted name, whatever its line endings."""
    return {
        str(path.relative_to(package.parent))[:-3].replace(os.sep, "."): "\n" + path.read_text("utf-8", "replace")
        for path in package.rglob("[!.]*.py")
    }


def _imported_by(module: str, sources: Mapping[str, str]) -> Iterator[str]:
    for origin, names in _IMPORT.findall(sources[module]):
        if dots := len(origin) - len(origin.lstrip(".")):
            origin = f"{module.rsplit('.', dots)[0]}.{origin[dots:]}".rstrip(".")
        for name in re.findall(r"[\w.*]+", names):
            whole = f"{origin}.{name}".lstrip(".")
            candidates = whole, f"{whole}.__init__", origin, f"{origin}.__init__"
            yield from [each for each in candidates if each in sources][:1]


def shared_modules(package: Path) -> dict[str, str]:
    """Every module with a kernel, and all that those or an agent import. An agent that none imports is left out."""
    sources = _read_modules(package)
    agents = {module for module, source in sources.items() if _AGENT.search(source)}
    shared = {module for module, source in sources.items() if _KERNEL.search(source)} - agents
    unread = [*agents, *shared]
    while unread:
        found = set(_imported_by(unread.pop(), sources)) - shared
        shared |= found
        unread += found
    return {module: sources[module] for module in sorted(shared)}


def _hash(sources: Mapping[str, str]) -> str:
    return hashlib.sha256("".join(sources[module] for module in sorted(sources)).encode()).hexdigest()[:16]


def shared_code_hash(package: Path) -> str:
    return _hash(shared_modules(package))


def package_hash(package: Path) -> str:
    return _hash(_read_modules(package))
