"""The presets that users saved."""

import json

from cartpole_core.experiments.recipes import Recipe
from cartpole_core.settings import Values
from cartpole_core.store.database import Database


class Presets:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, agent: str) -> dict[str, tuple[Values, int, int | None]]:
        """By name: the settings, and the budgets in steps and in episodes."""
        with self._database.reading() as db:
            rows = db.execute("SELECT name, settings, budget, episode_budget FROM presets WHERE agent = ?", (agent,))
            return {name: (json.loads(settings), steps, episodes) for name, settings, steps, episodes in rows}

    def add(self, name: str, recipe: Recipe) -> bool:
        """Returns whether the name was free."""
        with self._database.writing() as db:
            row = recipe.agent, name, json.dumps(recipe.settings), recipe.budget, recipe.episode_budget
            return bool(db.execute("INSERT OR IGNORE INTO presets VALUES (?, ?, ?, ?, ?)", row).rowcount)
