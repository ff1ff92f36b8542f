"""The Replay page: the line-up playing one episode, from one start and with the same shoves."""

import math
from typing import NamedTuple

from cartpole_core.analysis.replays import RANKS, Start, pick_start, replay
from cartpole_core.errors import LabError
from cartpole_core.experiments.recipes import JUDGE, SAMPLED
from cartpole_core.policies.episode import Episode
from cartpole_core.policies.forms import from_bytes, has_chances
from cartpole_core.settings import Setting
from cartpole_core.ui.views.lineup import Lineup, Pick, Player, names_of
from cartpole_core.ui.views.view import Address, View, present
from cartpole_core.world.practice import Practice

NEW = "new"
EPISODE = Setting("Episode", "", choices=(*RANKS, NEW), name="episode", kind=str, default="typical")
START = Setting("Start", "", 0, 10**9, name="start", kind=int, default=0)
SHOVE_SIZE = Setting(
    "Shove size (°/s)", "How much spin a shove adds to the pole.", 5, 200, name="shove", kind=int, default=40
)
MOST_SHOVES = 50


class Showing(NamedTuple):
    name: str
    pick: Pick
    sample: bool
    episode: Episode


def _parsed_shove(text: str) -> tuple[int, int]:
    step, _, spin = text.partition(":")
    if not (START.allows(step) and SHOVE_SIZE.allows(spin.removeprefix("-"))):
        raise LabError(f"A shove is a step and a spin, such as 120:-40, not {text[:40]!r}.")
    return int(float(step)), int(float(spin))


class ReplayView(View):
    def __init__(self, lineup: Lineup) -> None:
        super().__init__()
        self.lineup = lineup
        self.episode, self.start_number = str(EPISODE.default), 0
        self.pushes: str | None = None  # how the first player's experiment plays, if not as it was judged
        self.shoves: list[tuple[int, int]] = []  # a step, and degrees a second; the newest last
        self._shoved: object = None  # the scene that they belong to
        self._pushes_of = ""

    def address(self) -> Address:
        return self.lineup.address() | present(
            episode=self.episode if self.episode != EPISODE.default else None,
            start=self.start_number if self.episode == NEW else None,
            pushes=self.pushes,
            shoves=",".join(f"{step}:{spin}" for step, spin in self.shoves),
        )

    def adopt(self, address: Address) -> None:
        self.problems, self.shoves, self.pushes, self._shoved = [], [], None, None
        with self.forgiving():
            self.lineup.adopt(address)
        with self.forgiving():
            self.episode = str(EPISODE.check(address.get("episode", EPISODE.default)))
            self.start_number = int(START.check(address.get("start", 0)))
        with self.forgiving():
            self.pushes = str(JUDGE.check(address["pushes"])) if "pushes" in address else None
        with self.forgiving():
            self.shoves = [_parsed_shove(each) for each in address.get("shoves", "").split(",")[:MOST_SHOVES] if each]
        self._pushes_of = ""

    def _scene(self) -> tuple[list[Player], str, int, str | None]:
        return self.lineup.players[:1], self.episode, self.start_number, self.pushes

    def settle(self) -> None:
        self.lineup.settle()
        lead = self.lineup.players[0].experiment if self.lineup.players else ""
        if self._pushes_of not in ("", lead):
            self.pushes = None
        if self._shoved not in (None, self._scene()):
            self.shoves = []
        self._pushes_of, self._shoved = lead, self._scene()

    def samples(self, pick: Pick) -> bool:
        """Another experiment's policy plays as that one was judged."""
        if self.pushes and pick.experiment.id == self._pushes_of and has_chances(from_bytes(pick.policy)):
            return self.pushes == SAMPLED
        return pick.experiment.recipe.samples

    def showings(self) -> list[Showing]:
        """All play on the first player's task, from a start that its episodes chose. Each keeps its own reward."""
        picks = self.lineup.picks
        if not (picks and picks[0].policy):
            return []
        lead, task = picks[0], picks[0].experiment.recipe.task
        if self.episode == NEW:
            start = Start.new(lead.run.seed, self.start_number)
        else:
            start = pick_start(lead.policy, task, Start(lead.run.seed), self.episode, self.samples(lead))
        shoves = tuple((step, math.radians(spin)) for step, spin in self.shoves)

        def paid(pick: Pick) -> Practice:
            return Practice(task.name, task.physics, pick.experiment.recipe.reward)

        return [
            Showing(name, pick, self.samples(pick), replay(pick.policy, paid(pick), start, self.samples(pick), shoves))
            for name, pick in zip(names_of(picks), picks, strict=True)
            if pick.policy
        ]

    def shove(self, step: int, spin: int) -> None:
        """It lands on the policies that are on screen. After the end there is nothing to shove."""
        if 0 <= step < max((each.episode.length for each in self.showings()), default=0):
            self.lineup.hold_still()
            self.shoves, self._shoved = [*self.shoves, (step, spin)][:MOST_SHOVES], self._scene()

    def shoves_in_words(self, last_step: int) -> str:
        return "Shoved " + ", ".join(
            f"{spin:+}°/s at step {step}{' (after the end)' * (step >= last_step)}"
            for step, spin in sorted(self.shoves)
        )
