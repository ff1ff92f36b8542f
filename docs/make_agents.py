"""Writes agents.md from the declarations. Usage: python -m docs.make_agents"""

from pathlib import Path

from cartpole_core.agents.registry import BUILT_IN
from cartpole_core.settings import fields, plain, show
from cartpole_core.world.rewards import Reward, formula
from cartpole_core.world.task import TASKS, Physics

PATH = Path(__file__).with_name("agents.md")
_INTRODUCTION = """# Agents and settings

This page is generated from the code by `python -m docs.make_agents`.

Give an agent's setting as `--set NAME=VALUE`, or as `set.NAME=VALUE` in the Train page's address. A preset changes
the settings in its column and may carry a budget. Agents that do not learn play 100 episodes whatever the budget.
An agent is judged greedily, by its preferred push, unless its entry says otherwise.
"""


def settings_table(declaration, presets):
    rows = [["setting", "default", *(f"`{name}`" for name in presets), "allowed", "what it does"]]
    rows.append(["---"] * len(rows[0]))
    for name, setting in fields(declaration).items():
        values = [plain(preset.settings)[name] for preset in presets.values()]
        changes = ["" if value == setting.default else show(value) for value in values]
        allowed = setting.allowed.replace("a number from ", "").replace("a whole number from ", "whole, ")
        rows.append([f"`{name}`", show(setting.default), *changes, allowed, f"{setting.label}. {setting.help}"])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) if len(rows) > 2 else ""


def page():
    parts = [_INTRODUCTION]
    for agent in BUILT_IN.values():
        budget = "" if agent.fixed_policy else f" Default budget: {agent.budget:,} steps."
        budget += " It is judged by sampling its chances." if agent.learns_chances else ""
        presets = "".join(
            f"- `{name}`: {preset.summary}{f' Budget: {preset.budget:,}.' if preset.budget else ''}\n"
            for name, preset in agent.presets.items()
        )
        for task, (settings, steps) in agent.task_defaults.items():
            changed = [
                f"`{name}={show(value)}`"
                for name, value in plain(settings).items()
                if value != agent.fields[name].default
            ]
            presets += f"- On `{task}` it defaults to {steps:,} steps, with {', '.join(changed)}.\n"
        presets += "".join(
            f"- It is not expected to solve `{task}`. {reason}\n" for task, reason in agent.cannot.items()
        )
        parts += [
            f"## `{agent.key}`\n",
            f"{agent.summary}{budget}\n",
            presets,
            settings_table(agent.settings, agent.presets),
        ]
    tasks = "| task | aim | steps | pass mark | validation passes at | reward |\n" + "| --- " * 6 + "|\n"
    for name, each in TASKS.items():
        marks = f"{each.max_steps} | {each.pass_mark:g} | {each.validation_mark:g}"
        tasks += f"| `{name}` | {each.aim} | {marks} | {formula(each.reward)} |\n"
    physics = "Give a physics setting as `--physics NAME=VALUE`, or as `physics.NAME=VALUE` in an address.\n"
    reward = "Give a weight as `--reward NAME=WEIGHT`, or as `reward.NAME=WEIGHT`. [Tasks](tasks.md) has the rest.\n"
    terms = "".join(
        f"- `{name}`, {each.allowed.removeprefix('a number ')}: {each.help}\n" for name, each in fields(Reward).items()
    )
    parts += [
        "## Tasks and physics\n",
        tasks,
        physics,
        settings_table(Physics, {}),
        "## Terms of a reward\n",
        reward,
        terms,
    ]
    return "\n".join(filter(None, parts))


if __name__ == "__main__":
    PATH.write_text(page(), "utf-8")
