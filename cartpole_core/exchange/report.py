"""A comparison as one HTML file that works offline."""

from collections.abc import Sequence

from plotly.offline import get_plotlyjs

from cartpole_core.analysis.comparison import COLUMNS, COLUMNS_MEAN, compare
from cartpole_core.analysis.markup import table, tag
from cartpole_core.analysis.verdict import caveats, headline, retest_report
from cartpole_core.charts.comparing import solved_chart
from cartpole_core.charts.figure import to_json
from cartpole_core.charts.overlay import VALIDATION, Style, opening_axis, overlay_chart, overlay_of
from cartpole_core.experiments.kinds import Experiment, History, Log, SavedModel, Trained
from cartpole_core.settings import show
from cartpole_core.world.rewards import formula

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1b2433; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; width: 100% } p { white-space: pre-wrap; overflow-wrap: anywhere }
th, td { text-align: left; padding: .4rem .6rem; border-bottom: 1px solid #ccd } .chart { height: 24rem }
"""


def _about(experiment: Experiment) -> str:
    recipe = experiment.recipe
    facts: dict[str, object] = {
        "agent": recipe.agent,
        "task": recipe.task.name,
        "judge": recipe.judge,
        "budget": recipe.budget_in_words,
    }
    facts |= {
        "seeds": f"{experiment.seeds[0]} to {experiment.seeds[-1]}",
        **recipe.settings,
        **recipe.task.changed_physics,
        "reward": formula(recipe.reward),
        **{f"{name} randomised": tuple(ends) for name, *ends in recipe.randomise},
        "training episode steps": recipe.practice.max_steps,
    }
    listed = ", ".join(f"{name} {show(value)}" for name, value in facts.items())
    listed = experiment.read_as if isinstance(experiment, Log | SavedModel) else listed
    retest = retest_report(experiment)
    verdict = " ".join([f"{headline(experiment)}.", *caveats(experiment), *([retest[1]] if retest else [])])
    return tag("h3", experiment.name) + tag("p", f"{verdict}\n{listed}\n{experiment.notes}")


def report_html(histories: Sequence[History]) -> bytes:
    experiments, comparison = [history.experiment for history in histories], compare(histories)
    styles = [Style(against=opening_axis(histories))]
    has_runs = any(isinstance(each, Trained) for each in experiments)
    overlays = [overlay_of(histories, style) for style in (*styles, *[Style(VALIDATION)] * has_runs)]
    charts = [(each.y_title, overlay_chart(each), each.caption) for each in overlays]
    if has_runs:
        charts.append(("Share of seeds solved", solved_chart(experiments), ""))
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>CartPole Lab report</title>',
        f'<link rel="icon" href="data:,"><style>{_STYLE}</style><script>{get_plotlyjs()}</script>',
        tag("h1", "CartPole Lab report"),
        tag("p", comparison.sentence if len(histories) > 1 else headline(experiments[0])),
        table(COLUMNS, comparison.cells()),
        tag("p", COLUMNS_MEAN),
    ]
    for number, (title, chart, caption) in enumerate(charts):
        data = to_json(chart).replace("<", "\\u003c")
        parts += [
            tag("h2", title),
            f'<div class="chart" id="chart{number}"></div><script>Plotly.newPlot("chart{number}", '
            f"{{...{data}, config: {{responsive: true, displaylogo: false}}}})</script>",
            tag("p", caption),
        ]
    return "\n".join([*parts, tag("h2", "The experiments"), *map(_about, experiments), "</html>"]).encode()
