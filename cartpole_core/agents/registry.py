"""Every agent, in the order of the ladder. Pages, commands, docs and tests all start here."""

from importlib import import_module
from pathlib import Path

from cartpole_core.agents.contract import Agent
from cartpole_core.agents.yours import loader
from cartpole_core.agents.yours.folder import agent_files
from cartpole_core.errors import LabError, unknown

DEFAULT_AGENT = "reinforce"

_FIXED = ("always_left", "coin_flip", "rule")
_LEARNERS = (
    "random_guess", "hill_climb", "cem", "q_table", "boxes", "reinforce", "dqn", "ppo",
    "model_lqr", "value_iteration", "imitation",
)  # fmt: skip
_AGENTS: list[Agent] = [import_module(f"{__package__}.{file}").AGENT for file in (*_FIXED, *_LEARNERS)]
BUILT_IN = {agent.key: agent for agent in _AGENTS}
FUNCTIONS: dict[str, Agent] = {}  # those that this program has trained, each as it last was


def agent_keys() -> list[str]:
    return [*BUILT_IN, *(key for key in agent_files() if key not in BUILT_IN)]


def get_agent(key: str) -> Agent:
    """The user's own are read afresh each time, so an edit needs no restart."""
    if key in BUILT_IN:
        return BUILT_IN[key]
    if key in FUNCTIONS:
        return FUNCTIONS[key]
    if path := agent_files().get(key):
        return loader.read_agent(path)
    if key.endswith("()"):
        raise LabError(f"{key[:60]} was a function in a notebook or a program, and only that can train it again.")
    raise unknown("agent", key, agent_keys())


def agent_title(key: str) -> str:
    return BUILT_IN[key].title if key in BUILT_IN else f"{key} (yours)"


def new_agent(key: str, twin: str | None = None, is_exercise: bool = False) -> Path:
    if key in BUILT_IN:
        raise LabError(f"{key} is a built-in agent. Choose another key, such as my-{key}.")
    return loader.write_starter(key, twin, is_exercise)


def learns(key: str) -> bool:
    return key not in BUILT_IN or BUILT_IN[key].fixed_policy is None


def hidden_files() -> list[Path]:
    return [path for key, path in agent_files().items() if key in BUILT_IN]
