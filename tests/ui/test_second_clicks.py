"""In a real browser, the pages still agree with themselves after the first click."""

import csv
import re

import pytest
from playwright.sync_api import expect

import cartpole_core as lab
from cartpole_core.course.syllabus import all_lessons
from cartpole_core.experiments.kinds import Trained
from cartpole_core.experiments.records import RunResult
from cartpole_core.experiments.versions import current_versions
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.store import open_store
from tests.exchange.model_files import GOOD, state_dict
from tests.harness import button, chart, choose, click_chart, go_to, wait_until
from tests.ui.browsing import box, download, field, frame_number, scrub, shown_id, shows, slide, trace_names

pytestmark = pytest.mark.slow
PHONE = {"width": 390, "height": 844}


def delay_messages(page, milliseconds):
    """As on a busy server: what the page sends arrives late, and in order."""
    page.add_init_script(
        f"""const send = WebSocket.prototype.send;
        WebSocket.prototype.send = function (data) {{
            const copy = data.slice();
            setTimeout(() => send.call(this, copy), {milliseconds});
        }};"""
    )


def test_results_stand_only_under_their_own_agent_and_settings(page):
    ppo = lab.train("ppo", seeds=2, steps=3000)
    page.goto(f"/?id={ppo.id}")
    expect(page.locator("h1")).to_have_text("PPO")
    button(page, "Train longer").dblclick()
    expect(field(page, "Budget")).to_have_value("6,000")
    expect(page).to_have_url(re.compile("steps=6000"))
    shows(page, "of 2 seeds solved")
    slide(page, "Seeds", "ArrowRight")
    shows(page, "From the earlier settings: Seeds 2")
    choose(page, "Agent", "Always left")
    shows(page, "Press Train.")
    expect(page.get_by_text("seeds solved")).to_have_count(0)
    wait_until(lambda: "Before: ppo" in trace_names(page))
    button(page, "Back to the last result").click()
    expect(page.locator("h1")).to_have_text("PPO")
    assert lab.load(ppo).recipe.budget == 6000


def test_the_address_follows_each_press_of_train_and_a_hovered_chart_throws_nothing(page):
    page.goto("/?agent=reinforce&steps=50000000&seeds=2")
    before = len(lab.library())
    button(page, "Train").dblclick()
    first, maps = shown_id(page), set()
    while len(maps) < 4:  # The map changes at each checkpoint.
        page.locator(".nsewdrag").hover(position={"x": 20 + 10 * len(maps), "y": 100}, force=True)
        maps.add(page.locator(".map .trail").get_attribute("d"))
    button(page, "Pause").click()
    shows(page, "Paused")
    field(page, "Learning rate").fill("0.0035")
    button(page, "Train").click()  # with no Enter first
    second = wait_until(lambda: shown_id(page) != first and shown_id(page))
    page.reload()
    button(page, "Stop").click()
    shows(page, "solved when stopped")
    assert [lab.load(each).status for each in (first, second)] == ["paused", "stopped"]
    assert (lab.load(second).recipe.settings["learning_rate"], len(lab.library())) == (0.0035, before + 2)


def test_resuming_says_that_it_is_catching_up(page):
    recipe, runs = make_recipe("dqn", steps=50_000_000), (RunResult(0, "stopped", 5_000_000),)
    stopped = Trained("long", recipe, runs, "stopped", current_versions("dqn"))
    open_store().experiments.add([(stopped, [])])
    page.goto(f"/?id={stopped.id}")
    button(page, "Resume").click()
    card = page.locator(".lab-figures div").filter(has_text="Catching up").locator("b")
    expect(card).not_to_have_text(card.inner_text())


def test_quick_keys_all_count_on_a_slow_server_and_back_undoes_them(page):
    delay_messages(page, 150)
    page.goto("/?agent=cem&steps=500&seeds=1")
    expect(field(page, "Elite share")).to_have_value("0.2")
    seen = []
    for _ in range(6):
        slide(page, "Elite share", "ArrowRight")
        page.wait_for_timeout(90)
        seen.append(float(field(page, "Elite share").input_value()))
    button(page, "Train").click()
    assert seen == [0.205, 0.21, 0.215, 0.22, 0.225, 0.23]
    assert lab.load(shown_id(page)).recipe.settings["elite_share"] == 0.23
    page.get_by_role("button", name="Reset to 0.2").click()
    expect(page).not_to_have_url(re.compile("elite_share"))
    page.go_back()
    expect(field(page, "Elite share")).to_have_value("0.23")
    field(page, "Elite share").fill("lots")
    field(page, "Elite share").press("Enter")
    shows(page, "“lots” is not a number from 0.01 to 1.")
    expect(field(page, "Elite share")).to_have_value("0.23")


def test_a_double_click_starts_one_race(page):
    page.goto("/compare")
    page.get_by_role("tab", name="Race agents").click()
    before = len(lab.library())
    button(page, "Train and rank them").dblclick(delay=40)
    shows(page, re.compile("learns sooner|cannot tell"))
    assert len(lab.library()) == before + 3


def test_a_lesson_is_kept_and_the_next_starts_at_its_top(page):
    page.goto("/learn?lesson=tables")
    expect(page.locator(".map .title")).to_have_text("Value map")
    go_to(page, "Play")
    shows(page, "New game")
    go_to(page, "Learn")
    expect(page.locator("h1")).to_have_text("Values in a table")
    page.set_viewport_size(PHONE)
    button(page, "Next: Why a function?").click()
    expect(page.get_by_role("heading", name="Why a function?")).to_be_in_viewport()


def test_no_formula_or_box_is_clipped_at_1280(page):
    page.set_viewport_size({"width": 1280, "height": 720})
    fits = "all => all.every(each => each.scrollWidth <= each.clientWidth + 1)"
    page.goto("/learn")
    for lesson in all_lessons().values():
        page.get_by_test_id("stSidebar").get_by_text(lesson.title).click()
        expect(page.locator("h1")).to_have_text(lesson.title)
        expect(page.locator(".katex-display")).to_have_count(lesson.text.count("$$") // 2)
        assert page.locator(".katex-display").evaluate_all(fits), lesson.key
    go_to(page, "Train")
    page.get_by_text("Task, reward and physics").click()
    expect(box(page, "Task")).to_have_value("v1: balance")
    assert page.get_by_role("combobox").evaluate_all(fits)


def test_replays_boxes_charts_and_files_are_of_the_players_that_they_name(page):
    good, poor = lab.train("ppo", seeds=2, name="good"), lab.train("ppo", seeds=2, steps=1500, name="poor")
    page.goto(f"/replay?id={good.id}&step=0")
    expect(box(page, "Seed")).to_have_value("0 · solved")
    choose(page, "Seed", "1 ·")
    score = open_store().experiments.history(good.id).checkpoints[1][0].score
    expect(box(page, "Checkpoint")).to_have_value(f"Step 0 · {score:.0f}")
    choose(page, "Experiment", "poor")
    expect(box(page, "Seed")).to_have_value("0 · not solved")

    page.goto(f"/replay?id={good.id}&others={poor.id}:1")
    expect(page.locator(".map")).to_have_count(2)
    names = page.locator(".label").all_inner_texts()
    assert [name[:15] for name in names] == ["1. good, seed 0", "2. poor, seed 1"]
    expect(page.locator(".legendtext")).to_have_text(names)
    assert all(name in download(page, "Every player's steps (CSV)").read_text() for name in names)
    go_to(page, "Stress")
    shows(page, "2. poor, seed 1")
    shows(page, "% of the map")
    expect(box(page, "Experiment")).to_have_value(re.compile("^good"))  # which is not the first in its list
    page.reload()
    shows(page, "2. poor, seed 1")


def test_the_map_and_the_strips_follow_the_cursor_and_shoves_stay(page):
    experiment = lab.train("model-lqr", seeds=1)
    page.goto(f"/replay?id={experiment.id}")
    under_the_ring = """map => {
        const canvas = map.querySelector("canvas"), { left, bottom } = map.querySelector(".ring").style;
        const at = [parseFloat(left) * canvas.width / 100, (100 - parseFloat(bottom)) * canvas.height / 100];
        const [red, , blue] = canvas.getContext("2d").getImageData(...at, 1, 1).data;
        return red > blue ? "right" : "left";
    }"""
    table = list(csv.DictReader(download(page, "Every step (CSV)").read_text("utf-8").splitlines()))[:-1]
    for row in sorted(table, key=lambda row: -abs(float(row["Preference for right"])))[:120:20]:
        scrub(page, step := int(row["Step"]))
        expect(page.locator(".map")).to_have_attribute("data-step", row["Step"])
        assert page.locator(".map").evaluate(under_the_ring) == row["Push"]
        wait_until(
            lambda step=step: (view := chart(page, "graph.layout.xaxis.range"))[0] <= step <= view[1] == view[0] + 60
        )

    scrub(page, 100)
    page.get_by_role("button", name="Shove the pole left").click()
    shows(page, "-40°/s at step 100")
    page.get_by_label("Step", exact=True).press("End")
    expect(page.get_by_role("button", name="Shove the pole left")).to_be_disabled()
    shows(page, "-40°/s at step 100")


def test_a_link_to_a_deleted_experiment_plays_nothing_and_says_so_on_a_phone(page):
    gone, _ = (lab.train("random", seeds=1, name=name) for name in ("gone", "another"))
    lab.delete(gone)
    page.set_viewport_size(PHONE)
    page.goto(f"/replay?id={gone.id}")
    expect(page.get_by_text("“gone” is in the bin")).to_be_in_viewport()
    expect(box(page, "Experiment")).to_be_in_viewport()
    expect(page.locator(".screen")).to_have_count(0)
    page.goto(f"/compare?ids={gone.id}")
    button(page, "Restore it").click()
    shows(page, "0 of 1 seed solved")


def test_stress_states_its_physics_and_keeps_its_choices(page):
    experiment = lab.train("model-lqr", seeds=2, physics={"gravity": 5, "pole_length": 15})
    page.goto(f"/stress?id={experiment.id}&seed=1&pole_length=0.5,2&side=3")
    shows(
        page, "100 test episodes, with greedy play. In every cell: Gravity (m/s²) 5. Its own task is outside this map"
    )
    click_chart(page, 0.02, 0.02)
    shows(page, re.compile("it (passes|fails), with a mean of"))
    expect(page).to_have_url(re.compile("cell="))
    address = page.url
    go_to(page, "Play")
    shows(page, "Gravity (m/s²) 5, Pole length (m) 15")
    go_to(page, "Stress")
    expect(page).to_have_url(address)


def test_on_a_slow_server_play_slows_down_and_a_press_lands_next(page):
    page.add_init_script(
        """const quick = window.fetch;
        window.pushes = [];
        window.fetch = async (url, options) => {
            const side = String(url).match(/push=(\\w+)/)?.[1];
            if (side) await new Promise(later => setTimeout(later, 400, pushes.push(side)));
            return quick(url, options);
        };"""
    )
    page.goto("/play")
    choose(page, "Pace", "16 steps a second")
    expect(page.locator(".player")).to_have_attribute("data-pace", "16")
    shows(page, "Press ← or → to start")
    page.keyboard.press("ArrowLeft")
    page.wait_for_function("pushes.length >= 3")
    sent = page.evaluate("dispatchEvent(new KeyboardEvent('keydown', { key: 'ArrowRight' })), pushes.length")
    page.wait_for_function(f"pushes.length > {sent}")
    assert page.evaluate(f"pushes[{sent}]") == "right"


def test_a_result_outlives_its_opponent_and_n_starts_a_new_game(page):
    opponent = lab.train("model-lqr", seeds=1, name="opponent")
    page.goto("/play?id=" + lab.train("random", seeds=1).id)
    choose(page, "Play against", opponent.id)
    shows(page, "Your opponent: opponent")
    shows(page, "The agent, from this start: 500")
    for _ in range(15):
        page.keyboard.press("ArrowLeft")
    shows(page, "The agent wins.")
    page.keyboard.press("n")  # with the focus still in the box
    shows(page, "You: 0")
    expect(box(page, "Play against")).to_have_value(re.compile(f"^opponent .* {opponent.id}$"))
    for _ in range(15):
        page.keyboard.press("ArrowLeft")
    shows(page, "The agent wins.")
    lab.delete(opponent)
    page.get_by_text("Show what the agent would do").click()
    shows(page, "“opponent” is in the bin")
    shows(page, "The agent wins.")


def test_tune_warns_before_the_start_and_overlays_cells(page):
    sweep = lab.sweep("cem", grid={"population": [3, 10, 30]}, settings={"elite_share": 0.3}, seeds=2, steps=2000)
    page.goto(f"/tune?sweep={sweep['id']}&cells=0,2")
    shows(page, re.compile("This sweep started from: Cross-entropy method, .*Elite share 0.3"))
    expect(page.get_by_label("The chosen cells' curves").locator(".legendtext")).to_have_text(
        ["population=3", "population=30"]
    )
    button(page, "Put these in the sidebar").click()
    expect(field(page, "Elite share")).to_have_value("0.3")
    page.get_by_text("New sweep", exact=True).click()
    page.get_by_role("textbox", name="Values, with commas between").first.fill("3, 999")
    button(page, "Start the sweep").click()
    shows(page, "must be a whole number from 2 to 128, not 999")
    assert lab.library()[0].id == sweep["id"]


def test_compares_figure_is_the_chart_on_screen(page):
    page.goto("/compare?ids=" + ",".join(lab.train("ppo", seed=seed, seeds=3, steps=3000).id for seed in (0, 9)))
    choose(page, "Show", "Entropy")
    button(page, "Figure").click()
    choose(page, "Line and band", "Mean and range")
    shows(page, "Each line is the mean of 3 seeds")
    assert all(words in download(page, "SVG").read_text() for words in ("Entropy", "Each line is the mean of 3 seeds"))


def test_back_returns_to_the_last_page_as_it_was(page):
    lab.train("random", seeds=1)
    page.goto("/?agent=cem&steps=2000&seeds=2")
    for title, words in (("Replay", "Every step (CSV)"), ("Stress", "% of the map"), ("Learn", "Six words")):
        shows(page, "Press Train.")
        go_to(page, title)
        shows(page, words)
        expect(page).to_have_url(re.compile(rf"/{title.lower()}\?\w+="))
        page.go_back()
        expect(page.locator("h1")).to_have_text("Cross-entropy method")
        expect(page).to_have_url(re.compile(r"/\?agent=cem&steps=2000&seeds=2$"))


def test_a_task_a_reward_and_a_practice_by_clicks(page):
    page.goto("/?agent=cem&seeds=3")
    page.get_by_text("Task, reward and physics").click()
    choose(page, "Task", "Swing it up")
    shows(page, "A linear rule cannot swing the pole up")
    choose(page, "Task", "Park the cart")
    page.get_by_role("tab", name="Reward").click()
    choose(page, "Reward", "Sutton and Barto's")
    shows(page, "Each step pays − fall")
    field(page, "Distance").fill("-2")
    field(page, "Distance").press("Enter")
    expect(box(page, "Reward")).to_have_value("Your own")
    page.get_by_role("tab", name="Practice").click()
    choose(page, "Randomise", "Push force")
    page.keyboard.press("Escape")
    expect(field(page, "Push force (N) to")).to_have_value("20")
    field(page, "Budget").fill("20,000")
    button(page, "Train").click()
    shows(page, "Its reward climbed, but its score did not")
    choose(page, "Show", "Reward and score")
    wait_until(lambda: "Score (right axis)" in trace_names(page))
    expected = make_recipe(
        "cem",
        task="park",
        steps=20_000,
        randomise={"force": [5, 20]},
        reward={"alive": 0, "on_goal": 0, "distance": -2, "fall": -1},
    )
    assert lab.load(shown_id(page)).recipe == expected
    go_to(page, "Stress")
    wait_until(lambda: page.get_by_text("Trained across").count())
    go_to(page, "Play")
    shows(page, "Only steps in the green bay score")


def test_a_challenge_is_opened_passed_and_remembered(page):
    page.goto("/learn?lesson=challenges")
    page.get_by_role("button", name="Take it on").nth(1).click()
    shows(page, "Challenge: A late push")
    expect(field(page, "Seeds")).to_have_count(0)
    choose(page, "Agent", "Cross-entropy method")
    button(page, "Full speed").click()
    button(page, "Train").click()
    shows(page, re.compile("On par!|Passed!"))
    page.reload()
    shows(page, re.compile("On par!|Passed!"))
    button(page, "Leave it").click()
    expect(field(page, "Seeds")).to_have_value("10")
    go_to(page, "Learn")
    page.get_by_test_id("stSidebar").get_by_text("Challenges").click()
    shows(page, "Best so far")


def test_an_exercise_is_checked_from_its_lesson(page, cli, served_home):
    page.goto("/learn?lesson=tables")
    page.get_by_text("Write it yourself").click()
    button(page, "Check my agent").click()
    shows(page, "Run the command above first")
    cli.text(*page.locator("code", has_text="new-agent").inner_text().split()[-5:])
    button(page, "Check my agent").click()
    shows(page, "td_target is not written yet")
    (served_home / "agents" / "my-q-table.py").unlink()
    cli.text("new-agent", "my-q-table", "--from", "q-table")
    button(page, "Check my agent").click()
    shows(page, "my-q-table passes")
    wait_until(lambda: {"my-q-table", "Our q-table"} <= set(trace_names(page)))


def test_a_dropped_model_is_asked_about_and_then_plays(page):
    page.goto("/compare")
    page.get_by_role("tab", name="Import").click()
    upload = {"name": "mine.pth", "mimeType": "application/zip", "buffer": state_dict(GOOD)}
    page.locator("input[type=file]").set_input_files(upload)
    shows(page, "Test it on the task")
    page.get_by_role("button", name="Import", exact=True).click()
    choose(page, "Which activation did it train with?", "relu")
    page.get_by_role("button", name="Import", exact=True).click()
    shows(page, "The saved model solves the task v1")
    wait_until(lambda: frame_number(page) > 3)
    go_to(page, "Stress")
    shows(page, "% of the map")
    go_to(page, "Compare")
    shows(page, "mine.pth was read as")
