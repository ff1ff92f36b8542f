"""How to run our commands in a terminal, which depends on how the lab was installed."""

import shlex
import shutil
import sys
from pathlib import Path

NAME = "cartpole-lab"


def program() -> str:
    """A clone with only the requirements installed has no `cartpole-lab`. Its command runs from the clone's folder."""
    if shutil.which(NAME):
        return NAME
    python, clone = Path(sys.executable), Path(__file__).parents[1]
    return f"{shlex.quote(str(python.relative_to(clone) if python.is_relative_to(clone) else python))} -m cartpole_core"
