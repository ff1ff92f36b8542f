"""The Play page: one game, against the line-up's first player or a rule by hand."""

from typing import NamedTuple

from cartpole_core.agents import rule
from cartpole_core.analysis.game import Game
from cartpole_core.analysis.replays import Start, replay
from cartpole_core.policies.episode import Episode
from cartpole_core.policies.forms import from_bytes, to_bytes
from cartpole_core.server.moves import address_of
from cartpole_core.ui.views.lineup import Lineup, Pick, Player
from cartpole_core.ui.views.view import Address, View
from cartpole_core.world.task import Task

HAND_RULE = "A rule by hand: angle and spin"


class Match(NamedTuple):
    """The opponent stays as it was at the start, even if it trains on or is deleted."""

    game: Game
    moves_address: str
    episode: Episode  # the opponent's, from the same start
    pick: Pick | None  # None for the rule by hand


class PlayView(View):
    match: Match

    def __init__(self, lineup: Lineup) -> None:
        super().__init__()
        self.lineup, self.game_number = lineup, 0
        self._passed_over: Player | None = None  # the first player when the rule was chosen in its place
        self._begun: object = None

    @property
    def opponent(self) -> Player | None:
        lead = next(iter(self.lineup.players), None)
        return None if lead == self._passed_over else lead

    @property
    def notices(self) -> list[str]:
        if self.opponent is None:
            return []
        if self.match.pick is None:
            reasons = self.lineup.notices[:1] or ["That seed had no policy yet."]
            return [f"{reasons[0]} You play against the rule by hand."]
        return [each + " This game against it stands." * (not self.lineup.picks) for each in self.lineup.notices]

    @property
    def opponent_name(self) -> str:
        if (pick := self.match.pick) is None:
            return HAND_RULE
        return pick.label_in((self.lineup.picks or [pick])[0].experiment.name)

    def address(self) -> Address:
        return self.lineup.address() | ({"against": "rule"} if self.lineup.players and not self.opponent else {})

    def adopt(self, address: Address) -> None:
        self.problems = []
        with self.forgiving():
            self.lineup.adopt(address)
        self._passed_over = next(iter(self.lineup.players), None) if "against" in address else None

    def choose(self, player: Player | None) -> None:
        if player:
            self.lineup.lead_with(player)
        self._passed_over = None if player else next(iter(self.lineup.players), None)

    def new_game(self) -> None:
        self.game_number += 1

    def settle(self) -> None:
        if self.opponent:
            self.lineup.settle()
        if self._begun == (self.opponent, self.game_number):
            return
        pick = next((each for each in self.lineup.picks[:1] if self.opponent and each.policy), None)
        policy = pick.policy if pick else to_bytes(rule.policy_of(rule.AGENT.presets["angle-and-spin"].settings))
        task, sample = (pick.experiment.recipe.task, pick.experiment.recipe.samples) if pick else (Task(), False)
        start = Start.new(0, self.game_number)
        game = Game(task, start, from_bytes(policy))
        self.match = Match(game, address_of(game), replay(policy, task, start, sample), pick)
        self._begun = self.opponent, self.game_number
