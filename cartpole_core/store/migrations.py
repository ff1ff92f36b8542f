"""What brings a store from each format version to the next. Never edit a released step: add one."""

import json
import sqlite3
from collections.abc import Callable
from typing import Any

import numpy as np

_SCHEMA_1 = """
    CREATE TABLE experiments (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, kind TEXT NOT NULL, status TEXT NOT NULL,
        recipe TEXT NOT NULL, versions TEXT NOT NULL, details TEXT NOT NULL, notes TEXT NOT NULL,
        error TEXT, created REAL NOT NULL, deleted INTEGER NOT NULL DEFAULT 0,
        revision INTEGER NOT NULL DEFAULT 0, request TEXT NOT NULL DEFAULT 'run'
    );
    CREATE INDEX live_experiments ON experiments (id) WHERE status IN ('running', 'paused');
    CREATE TABLE runs (
        experiment TEXT NOT NULL REFERENCES experiments ON DELETE CASCADE, seed INTEGER NOT NULL,
        status TEXT NOT NULL, steps INTEGER NOT NULL, episodes INTEGER NOT NULL,
        seconds REAL NOT NULL, solved INTEGER NOT NULL, steps_to_solve INTEGER, test_mean REAL,
        last_test_mean REAL, best_return REAL, kept_step INTEGER, error TEXT,
        PRIMARY KEY (experiment, seed)
    ) WITHOUT ROWID;
    CREATE TABLE episodes (
        experiment TEXT NOT NULL REFERENCES experiments ON DELETE CASCADE, seed INTEGER NOT NULL,
        block BLOB NOT NULL
    );
    CREATE INDEX episodes_by_run ON episodes (experiment, seed);
    CREATE TABLE checkpoints (
        experiment TEXT NOT NULL REFERENCES experiments ON DELETE CASCADE, seed INTEGER NOT NULL,
        step INTEGER NOT NULL, episode INTEGER NOT NULL, seconds REAL NOT NULL, score REAL NOT NULL,
        diagnostics TEXT NOT NULL, PRIMARY KEY (experiment, seed, step)
    ) WITHOUT ROWID;
    CREATE TABLE policies (
        experiment TEXT NOT NULL REFERENCES experiments ON DELETE CASCADE, seed INTEGER NOT NULL,
        step INTEGER NOT NULL, policy BLOB NOT NULL, UNIQUE (experiment, seed, step)
    );
    CREATE TABLE sweep_cells (
        experiment TEXT NOT NULL REFERENCES experiments ON DELETE CASCADE, cell INTEGER NOT NULL,
        stage TEXT NOT NULL, changes TEXT NOT NULL, error TEXT, PRIMARY KEY (experiment, cell)
    ) WITHOUT ROWID;
    CREATE TABLE sweep_runs (
        experiment TEXT NOT NULL REFERENCES experiments ON DELETE CASCADE, cell INTEGER NOT NULL,
        seed INTEGER NOT NULL, result TEXT NOT NULL, passed_at INTEGER, best_score REAL NOT NULL,
        area REAL NOT NULL, failed INTEGER NOT NULL, curve BLOB NOT NULL,
        PRIMARY KEY (experiment, cell, seed)
    ) WITHOUT ROWID;
    CREATE TABLE presets (
        agent TEXT NOT NULL, name TEXT NOT NULL, settings TEXT NOT NULL, budget INTEGER NOT NULL,
        PRIMARY KEY (agent, name)
    )
"""
_EPISODE_1 = [("step", "<i8"), ("return", "<f8"), ("seconds", "<f4")]
# Format 1 kept a sweep's run as a list, in this order.
_RUN_1 = "seed status steps episodes seconds solved steps_to_solve test_mean last_test_mean best_return kept_step error"


def _settings_to_2(agent: str, settings: dict[str, Any]) -> dict[str, Any]:
    """What was fixed then and is a setting now, or a rerun would take today's default for it."""
    return settings | {"adam_epsilon": 1e-8} if agent == "dqn" else settings


def recipe_to_2(recipe: dict[str, Any]) -> dict[str, Any]:
    """This and the next three serve bundles too."""
    return recipe | {"judge": "greedy", "settings": _settings_to_2(recipe["agent"], recipe["settings"])}


def run_to_2(run: dict[str, Any]) -> dict[str, Any]:
    added = {"greedy_test_mean": run["test_mean"], "sampled_test_mean": None, "luckiest_score": run["best_return"]}
    return run | added | {"episode_stride": 1}


def episodes_to_2(episodes: np.ndarray) -> np.ndarray:
    """Every step was on the goal and paid 1, so the score is the return."""
    if episodes.dtype != _EPISODE_1:
        raise ValueError("its episodes are not records of step, return and seconds")
    new = np.empty(episodes.shape, [*_EPISODE_1, ("score", "<f8")])
    new[["step", "return", "seconds"]], new["score"] = episodes, episodes["return"]
    return new


def details_to_2(details: dict[str, Any]) -> dict[str, Any]:
    if "retest" in details:  # of an imported bundle
        problem = "does not score what is stored"
        more = [
            {"problem": None if each["agrees"] else problem, "is_pass_checked": False} for each in details["retest"]
        ]
        return {"retest": [each | added for each, added in zip(details["retest"], more, strict=True)]}
    if "read_as" not in details:
        return details
    read_as = details["read_as"]  # of an imported log
    is_evaluation = read_as.startswith("Stable-Baselines3's evaluations") or "'eval/" in read_as
    return details | {"has_steps": True, "is_evaluation": is_evaluation}


def _settings_to_3(agent: str, settings: dict[str, Any]) -> dict[str, Any]:
    added: dict[str, dict[str, Any]] = {
        "cem": {"use_bias": False},
        "dqn": {"loss": "huber"},
        "q-table": {"epsilon_decay": "linear", "epsilon_episodes": 100, "epsilon_factor": 0.99},
        "reinforce": {"batch_steps": 1, "reward_to_go": True, "baseline": "none", "n_step": 0, "equal_episodes": True}
        | {"value_rate": 0.01, "value_updates": 10},
    }
    return settings | added.get(agent, {})


def recipe_to_3(recipe: dict[str, Any]) -> dict[str, Any]:
    """Every step paid 1, and training was on the task itself. This serves bundles too."""
    reward = {"alive": 1.0} | dict.fromkeys(("on_goal", "height", "lean", "distance", "speed", "fall"), 0.0)
    settings = _settings_to_3(recipe["agent"], recipe["settings"])
    practice = {"reward": reward, "randomise": {}, "episode_steps": None}
    return recipe | practice | {"settings": settings, "episode_budget": None}


def _rewrite_presets(db: sqlite3.Connection, change: Callable[[str, dict[str, Any]], dict[str, Any]]) -> None:
    for agent, name, settings in db.execute("SELECT agent, name, settings FROM presets").fetchall():
        changed = json.dumps(change(agent, json.loads(settings)))
        db.execute("UPDATE presets SET settings = ? WHERE agent = ? AND name = ?", (changed, agent, name))


def _rewrite_json(db: sqlite3.Connection, table: str, column: str, change: Callable[[Any], Any]) -> None:
    """In Python, since SQLite's own JSON functions can round a number."""
    db.create_function("changed", 1, lambda text: json.dumps(change(json.loads(text))))
    db.execute(f"UPDATE {table} SET {column} = changed({column})")


def _to_1(db: sqlite3.Connection) -> None:
    for statement in _SCHEMA_1.split(";"):
        db.execute(statement)


def _to_2(db: sqlite3.Connection) -> None:
    for column in ("greedy_test_mean REAL", "sampled_test_mean REAL", "episode_stride INTEGER NOT NULL DEFAULT 1"):
        db.execute(f"ALTER TABLE runs ADD COLUMN {column}")
    db.execute("ALTER TABLE runs ADD COLUMN luckiest_score REAL")
    db.execute("UPDATE runs SET greedy_test_mean = test_mean, luckiest_score = best_return")
    db.create_function("scored", 1, lambda block: episodes_to_2(np.frombuffer(block, _EPISODE_1)).tobytes())
    db.execute("UPDATE episodes SET block = scored(block)")
    _rewrite_json(db, "experiments", "recipe", recipe_to_2)
    _rewrite_json(db, "experiments", "details", details_to_2)
    _rewrite_presets(db, _settings_to_2)
    _rewrite_json(db, "sweep_runs", "result", lambda run: run_to_2(dict(zip(_RUN_1.split(), run, strict=True))))


def _to_3(db: sqlite3.Connection) -> None:
    _rewrite_json(db, "experiments", "recipe", recipe_to_3)
    _rewrite_presets(db, _settings_to_3)
    db.execute("ALTER TABLE presets ADD COLUMN episode_budget INTEGER")
    db.execute("CREATE TABLE bests (challenge TEXT PRIMARY KEY, figure REAL NOT NULL, link TEXT NOT NULL)")
    db.execute(
        "CREATE TABLE owners (experiment TEXT PRIMARY KEY REFERENCES experiments ON DELETE CASCADE, "
        "visitor TEXT NOT NULL, name TEXT NOT NULL)"
    )
    db.execute("CREATE INDEX owners_by_visitor ON owners (visitor)")


MIGRATIONS = (_to_1, _to_2, _to_3)
FORMAT_VERSION = len(MIGRATIONS)
