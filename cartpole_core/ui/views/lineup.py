"""Whose policies are being watched. Replay, Stress and Play share one line-up, which Train's newest heads."""

from typing import NamedTuple

from cartpole_core.agents.registry import learns
from cartpole_core.analysis.comparison import distinct_names
from cartpole_core.errors import LabError
from cartpole_core.experiments.kinds import WITH_POLICIES, Experiment, History, SavedModel, Trained
from cartpole_core.experiments.records import LIVE, Checkpoint, RunResult
from cartpole_core.store import open_store
from cartpole_core.ui.views.lookup import find, history_of, why_absent
from cartpole_core.ui.views.view import Address, present

MOST_PLAYERS = 4


class Player(NamedTuple):
    """A choice of policy."""

    experiment: str
    seed: int | None = None  # None is the first.
    step: int | None = None  # None is the kept checkpoint, or the newest while the seed trains.

    @classmethod
    def parsed(cls, experiment: str, seed: str = "", step: str = "", *rest: str) -> "Player":
        if rest or not all(each.isdecimal() and len(each) < 19 for each in (seed, step) if each):
            raise LabError(
                f"A seed and a step are whole numbers, not {':'.join([seed, step, *rest]).strip(':')[:60]!r}."
            )
        return cls(experiment, int(seed) if seed else None, int(step) if step else None)

    def __str__(self) -> str:
        return ":".join("" if part is None else str(part) for part in self).rstrip(":")


class Pick(NamedTuple):
    """What a choice comes to now. With no checkpoint yet, `policy` is empty."""

    player: Player
    history: History
    run: RunResult
    step: int
    policy: bytes

    @property
    def experiment(self) -> Experiment:
        return self.history.experiment

    @property
    def checkpoints(self) -> list[Checkpoint]:
        """Those that can be replayed."""
        return [each for each in self.history.checkpoints[self.run.seed] if each.has_policy or each.step == self.step]

    @property
    def label(self) -> str:
        if isinstance(self.experiment, SavedModel):
            return "The saved model" if len(self.experiment.runs) == 1 else f"Saved model {self.run.seed}"
        has_learned = self.policy and learns(self.experiment.recipe.agent)
        return f"Seed {self.run.seed}" + (f" after {self.step:,} steps" if has_learned else "")

    def label_in(self, experiment_name: str) -> str:
        return f"{experiment_name}, {self.label.lower()}"

    def seed_titles(self) -> dict[int, str]:
        def verdict(run: RunResult) -> str:
            if run.test_mean is None:
                return " · failed" * (run.status == "failed")
            return " · solved" if run.solved else " · not solved"

        return {run.seed: f"{run.seed}{verdict(run)}" for run in self.experiment.runs}

    def step_titles(self) -> dict[int | None, str]:
        automatic: dict[int | None, str] = {None: "The newest" if self.run.status in LIVE else "The kept (best)"}
        return automatic | {each.step: f"Step {each.step:,} · {each.score:.0f}" for each in self.checkpoints}


def pick_of(player: Player) -> Pick | None:
    """None if its experiment is gone."""
    if not isinstance(found := find(player.experiment), Trained | SavedModel):
        return None
    history = history_of(found)
    run = history.experiment.run(player.seed if player.seed in found.seeds else None)
    if not any(each.has_policy for each in history.checkpoints[run.seed]):
        return Pick(player._replace(step=None), history, run, 0, b"")
    automatic = run.steps if run.status in LIVE else run.kept_step or 0
    step, policy = open_store().runs.policy_near(found.id, run.seed, automatic if player.step is None else player.step)
    seed = None if player.seed is None else run.seed
    return Pick(Player(found.id, seed, None if player.step is None else step), history, run, step, policy)


def names_of(picks: list[Pick], in_full: bool = False) -> list[str]:
    """No two are the same. The experiment is named if there are several, or if they are wanted `in_full`."""
    names = distinct_names(list({each.experiment.id: each.experiment for each in picks}.values()))
    labels = [each.label_in(names[each.experiment.id]) if in_full or len(names) > 1 else each.label for each in picks]
    return [f"{number}. {label}" for number, label in enumerate(labels, 1)] if len(picks) > 1 else labels


class Lineup:
    def __init__(self) -> None:
        self.players: list[Player] = []
        self.picks: list[Pick] = []  # as of the last `settle`; empty if the first player's experiment is gone
        self.notices: list[str] = []

    def address(self) -> Address:
        if not self.players:
            return {}
        lead, *others = self.players
        return present(id=lead.experiment, seed=lead.seed, step=lead.step, others=",".join(map(str, others)))

    def adopt(self, address: Address) -> None:
        if "id" in address:
            self.players = [Player(address["id"])]
            others = filter(None, address.get("others", "").split(",")[: MOST_PLAYERS - 1])
            self.players += [Player.parsed(*each.split(":")) for each in others]
            self.players[0] = Player.parsed(address["id"], address.get("seed", ""), address.get("step", ""))

    def lead_with(self, player: Player) -> None:
        """Those that were stages of the old leader go with it."""
        old = self.players[0].experiment if self.players else None
        self.players = [
            player,
            *(each for each in self.players[1:] if old == player.experiment or each.experiment != old),
        ]

    def change(self, place: int, player: Player) -> None:
        if place == 0:
            self.lead_with(player)
        elif place < len(self.players):
            self.players[place] = player

    def add(self, wants_untrained: bool) -> None:
        """The leader before it learned, if that is wanted, and then its other seeds."""
        lead = self.picks[0]
        taken = [(each.run.seed, each.player.step) for each in self.picks if each.experiment.id == lead.experiment.id]
        earliest = [
            (lead.run.seed, each.step) for each in lead.checkpoints[:1] if wants_untrained and each.step < lead.step
        ]
        choices = [*earliest, *((seed, None) for seed in lead.experiment.seeds)]
        seed, step = next((each for each in choices if each not in taken), choices[-1])
        self.players = [*self.players, Player(lead.experiment.id, seed, step)][:MOST_PLAYERS]

    def remove(self, place: int) -> None:
        del self.players[place : place + 1]

    def hold_still(self) -> None:
        """Keeps the policies that are on screen, where newer ones would take their place."""
        for place, pick in enumerate(self.picks):
            if pick.run.status in LIVE and pick.policy and self.players[place : place + 1] == [pick.player]:
                self.players[place] = pick.player._replace(step=pick.step)
                self.picks[place] = pick._replace(player=self.players[place])

    def _resolved(self, player: Player) -> Pick | None:
        """A run that is training drops older weights, so those of a chosen step are kept from the last time."""
        pick = pick_of(player)
        held = next((each for each in self.picks if each.player == player and player.step is not None), None)
        if pick and player.seed not in (None, pick.run.seed):
            self.notices.append(f"“{pick.experiment.name}” has no seed {player.seed}, so this is seed {pick.run.seed}.")
        return held._replace(history=pick.history, run=pick.run) if pick and held else pick

    def settle(self) -> None:
        """With no choice made, it is the newest experiment. One that is gone is never replaced by another."""
        self.notices = []
        if not self.players:
            self.players = [Player(each.id) for each in open_store().library.entries(limit=1, kinds=WITH_POLICIES)]
        found = [self._resolved(each) for each in self.players]
        self.notices += [
            why_absent(each.experiment) for each, pick in zip(self.players, found, strict=True) if not pick
        ]
        self.picks = [pick for pick in found if pick] if found and found[0] else []
        self.players = [pick.player for pick in self.picks] or self.players
