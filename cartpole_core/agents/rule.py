"""A rule set by hand: weigh the four numbers, and push right when the sum is at least 0."""

from typing import Annotated, NamedTuple

from cartpole_core.agents.common import limitations
from cartpole_core.agents.common.fixed import fixed_agent
from cartpole_core.agents.contract import Preset
from cartpole_core.policies.forms import Policy, linear_rule
from cartpole_core.settings import Setting


def _weight(label: str, when: str) -> Setting:
    return Setting(label, f"Above 0, push right {when}. Below 0, push left then.", -5, 5, main=True)


class Settings(NamedTuple):
    position: Annotated[float, _weight("Position weight", "when the cart is right of centre")] = 0
    velocity: Annotated[float, _weight("Velocity weight", "when the cart moves right")] = 0
    angle: Annotated[float, _weight("Angle weight", "when the pole leans right")] = 1
    angular_velocity: Annotated[float, _weight("Spin weight", "when the pole swings right")] = 0
    bias: Annotated[float, _weight("Bias", "when nothing else decides")] = 0


def policy_of(settings: Settings) -> Policy:
    return linear_rule(settings)


AGENT = fixed_agent(
    "rule",
    "A rule by hand",
    "You set five numbers; it pushes right when their weighted sum is at least 0. No learning.",
    Settings,
    policy_of,
    {
        "classic": Preset(
            "Push right when the cart moves left. Tutorials call this an angle rule, but the "
            "number that it reads is the cart's velocity.",
            Settings(0, -1, 0, 0, 0),
        ),
        "against-the-lean": Preset(
            "Push right when the pole leans left: the tutorials' rule as worded. It is the wrong way.",
            Settings(0, 0, -1, 0, 0),
        ),
        "with-the-lean": Preset(
            "Push towards the lean. The right way, but it reacts too late.", Settings(0, 0, 1, 0, 0)
        ),
        "angle-and-spin": Preset("Push towards where the pole is about to be.", Settings(0, 0, 1, 1, 0)),
    },
    limitations.LINEAR_RULE,
)
