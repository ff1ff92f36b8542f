"""Figures for a report."""

import io
import itertools
import math
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import cartpole_core as lab
from cartpole_core.analysis.curves import Line, band
from cartpole_core.charts.colours import colours_of
from cartpole_core.charts.overlay import Style, overlay_chart, overlay_of
from cartpole_core.experiments.kinds import Trained
from cartpole_core.experiments.recipes import Recipe
from tests.helpers import history


@pytest.fixture
def pair():
    return [lab.train("cem", seeds=3, steps=3000, name="_a $x$ <b> 实验"), lab.train("ppo", seeds=2, steps=3000)]


@pytest.mark.parametrize(
    ("summary", "expected"),
    [("quartiles", [1.5, 2, 5.5]), ("deviation", [4 - 19**0.5, 4, 4 + 19**0.5]), ("range", [1, 4, 9])],
)
def test_each_band_is_what_it_is_called(summary, expected):
    found = band([Line(np.array([0, 1]), np.full(2, level), True) for level in (1, 2, 9)], summary)
    assert [found.low[0], found.centre[0], found.high[0]] == pytest.approx(expected)


def test_a_figure_says_its_seeds_band_and_smoothing_and_keeps_names_as_text(cli, pair, tmp_path):
    path = tmp_path / "figure.svg"
    cli.text("export", *(each.id for each in pair), path, "--band", "deviation", "--smoothing", 5, "--log", "both")
    words = " ".join(" ".join(ElementTree.parse(path).getroot().itertext()).split())
    for part in (
        "3 seeds for _a $x$ <b> 实验, 2 seeds for ppo",
        "mean of its",
        "one standard deviation",
        "last 5 episodes",
    ):
        assert part in words
    assert words.count("_a $x$ <b> 实验") == 2  # in the legend too
    assert "stroke-dasharray" in path.read_text("utf-8")


def test_png_and_pdf_are_real(pair, tmp_path):
    for name in ("a.PNG", "a.pdf"):
        lab.export(pair, tmp_path / name, curve="validation", against="episodes")
    assert Image.open(io.BytesIO((tmp_path / "a.PNG").read_bytes())).width == 1300
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


def test_a_diagnostic_is_drawn_for_those_that_record_it(pair):
    overlay = overlay_of([history(each) for each in pair], Style("entropy", log="x"))
    assert ([each.name for each in overlay.curves], overlay.y_title, overlay.pass_marks) == (["ppo"], "Entropy", ())
    assert "is not drawn: it does not record this" in overlay.caption
    assert overlay_chart(overlay)["layout"]["xaxis"]["type"] == "log"
    assert overlay.curves[0].band.x.min() > 0


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.svg", ["--band", "quartile"], "Did you mean quartiles"),
        ("a.svg", ["--curve", "loss!"], "Choose from: training, validation"),
        ("a.svg", ["--smoothing", "0"], "from 1 to 10,000"),
        ("a.svg", ["--seed", "0"], "covers every seed"),
        ("a.csv", ["--log", "x"], "an option of a figure"),
    ],
)
def test_a_bad_option_is_explained(cli, tmp_path, name, options, cause):
    assert cause in cli.refusal("export", lab.train("random", seeds=1).id, tmp_path / name, *options)
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize("gap", range(1, 13))
def test_no_two_of_six_curves_have_like_colours(gap):
    six = [Trained("", Recipe(""), number=5 + gap * place) for place in range(6)]
    colours = [list(bytes.fromhex(each[1:])) for each in colours_of(six).values()]
    assert min(math.dist(*pair) for pair in itertools.combinations(colours, 2)) > 80
