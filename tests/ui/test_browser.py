"""The dashboard in a real browser."""

import re
import zipfile
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import cartpole_core as lab
from cartpole_core.experiments.kinds import Trained
from cartpole_core.experiments.records import RunResult
from cartpole_core.jobs import training
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.store import open_store
from tests.harness import button, chart, choose, click_chart, go_to, wait_until
from tests.helpers import fingerprint, stopped_confirmation
from tests.ui.browsing import download, frame_number, shown_id, shows, slide, trace_names

PAGES = ["Train", "Replay", "Stress", "Play", "Compare", "Tune", "Learn"]


def test_every_page_of_an_empty_library_says_what_to_do(page):
    page.goto("/stress")  # The first request of all goes to a sub-page.
    shows(page, "There is nothing to stress yet")
    expect(page.get_by_test_id("stTopNavLink")).to_have_text([re.compile(title) for title in PAGES])
    for title, words in (
        ("Replay", "nothing to replay"),
        ("Compare", "nothing to compare"),
        ("Play", "Press ← or →"),
        ("Train", "Press Train."),
    ):
        go_to(page, title)
        shows(page, words)


def test_a_newcomer_presses_train_once(page):
    page.goto("/")
    button(page, "Train").click()
    shows(page, "Time left")
    wait_until(lambda: "Validation" in trace_names(page))
    shows(page, verdict := re.compile(r"(9|10) of 10 seeds solved"))  # The processor's rounding is part of the luck.
    expect(page.locator(".score")).to_contain_text("of 500")
    wait_until(lambda: frame_number(page) > 30)
    for part in (page.get_by_text(verdict), page.locator(".lab-plot"), page.locator(".screen canvas")):
        expect(part).to_be_in_viewport(ratio=1)
    pole = "[...canvas.getContext('2d').getImageData(0, 120, 600, 1).data].includes(202)"
    assert page.locator(".screen canvas").evaluate(f"canvas => {pole}")
    assert fingerprint(shown_id(page)) == fingerprint(lab.train("reinforce"))

    click_chart(page, 0.01, 0.5)
    expect(page.locator(".label")).to_have_text(re.compile(r"after (\d{1,3}|[12],\d{3}) steps"))
    page.get_by_label("One step forward").click()
    held = frame_number(page)
    page.get_by_label("Step", exact=True).fill("3")
    page.get_by_label("One step back").click()
    wait_until(lambda: frame_number(page) == 2 or held < 0)
    choose(page, "Show", "Entropy")
    wait_until(lambda: chart(page, "graph.layout.yaxis.title.text") == "Entropy")
    button(page, "Train longer").click()
    wait_until(lambda: lab.load(shown_id(page)).runs[0].steps >= 300_000)


def test_training_survives_a_reload_and_keeps_zoom_through_pause_and_stop(page):
    page.goto("/?agent=ppo&steps=50000000&seeds=2")
    button(page, "Train").click()
    key = shown_id(page)
    page.reload()
    wait_until(lambda: "Validation" in trace_names(page))
    hidden = "graph.data.filter(trace => trace.visible == 'legendonly').map(trace => trace.name)"
    page.locator(".legend .traces").filter(has_text="Validation").locator(".legendtoggle").click()
    # The legend acts after a pause, and not at all if a drag has begun by then.
    wait_until(lambda: chart(page, hidden) == ["Validation"])
    page.locator(".nsewdrag").hover(position={"x": 20, "y": 40})  # This waits for the layout to stand still.
    page.mouse.down()
    box = page.locator(".nsewdrag").bounding_box()
    page.mouse.move(box["x"] + 200, box["y"] + 150, steps=4)
    page.mouse.up()
    view = f"[graph.layout.xaxis.range, graph.layout.xaxis.autorange, {hidden}]"
    zoomed = wait_until(lambda: (found := chart(page, view))[2] and not found[1] and found)
    points = "graph.data.find(trace => trace.name == 'Validation').x.bdata"
    before = chart(page, points)
    wait_until(lambda: chart(page, points) != before)
    assert chart(page, view) == zoomed

    button(page, "Pause").click()
    shows(page, "Paused: 0 of 2 seeds done")
    go_to(page, "Learn")
    shows(page, "Predict, then find out")
    go_to(page, "Train")
    button(page, "Resume").click()
    shows(page, "Training: 0 of 2 seeds done")
    button(page, "Stop").click()
    shows(page, "solved when stopped")
    assert (shown_id(page), lab.load(key).status) == (key, "stopped")


def test_the_address_holds_the_set_up_and_a_bad_value_is_reported(page):
    page.goto("/?agent=ppo&preset=zoo&set.clip=0.123&set.epochs=<b>lots</b>&physics.force=7&seeds=1&steps=300")
    shows(page, "epochs must be a whole number from 1 to 50, not '<b>lots</b>'")
    slide(page, "Seeds", "ArrowRight")
    expect(page).to_have_url(re.compile("seeds=2"))
    button(page, "Train").click()
    found = lab.load(shown_id(page))
    assert found.recipe == make_recipe("ppo", "zoo", {"clip": 0.123}, physics={"force": 7}, steps=300)
    assert found.seeds == [0, 1]


def test_a_rules_sliders_change_the_replay_without_train(page):
    page.goto("/?agent=rule")
    shows(page, re.compile(r"It scores 4\d\.\d on average"))
    slide(page, "Spin weight", "ArrowRight")
    expect(page.locator(".score")).to_contain_text(re.compile(r"of \d\d\d"))


def test_drafts_follow_the_sliders_and_reach_the_library_only_when_kept(page):
    before = len(lab.library())
    page.goto("/?agent=cem&steps=20000")
    page.get_by_text("Retrain as I change settings").click()
    shows(page, "seeds solved")
    slide(page, "Population", "ArrowRight")
    shows(page, "cem population=32 (draft)")
    wait_until(lambda: "Before: Population 30" in trace_names(page))
    assert len(lab.library()) == before
    button(page, "Keep").click()
    wait_until(lambda: len(lab.library()) == before + 1)
    assert lab.library()[0].recipe.settings["population"] == 32


def test_replay_explains_an_episode(page):
    experiment = lab.train("ppo", seeds=2, steps=20_000)
    page.goto(f"/replay?id={experiment.id}")
    wait_until(lambda: frame_number(page) > 5)
    strips = "graph.layout.annotations.map(each => each.text)"
    assert chart(page, strips) == ["Angle (°), limit ±12", "Push", "Chance of right"]
    page.get_by_text("Whole episode").click()
    wait_until(lambda: chart(page, "graph.layout.xaxis.range") == [0, 500])
    click_chart(page, 0.5, 0.5)
    wait_until(lambda: abs(frame_number(page) - 250) < 5)
    cursor, area = (page.locator(each).first.bounding_box() for each in (".lab-cursor", ".nsewdrag"))
    assert cursor["x"] == pytest.approx(area["x"] + area["width"] / 2, abs=6)
    assert len(download(page, "Every step (CSV)").read_text().splitlines()) == 502

    slide(page, "Shove size", "End")
    page.get_by_role("button", name="Shove the pole right").click()
    shows(page, "The pole fell to the right")
    assert 250 < frame_number(page) < 300
    assert download(page, "This episode (GIF)").read_bytes().startswith(b"GIF8")
    button(page, "Undo the shoves").click()
    for count in (2, 3, 4):
        button(page, "Add a player").click()
        expect(page.locator(".screen")).to_have_count(count)
    expect(page.locator(".label").nth(1)).to_have_text("2. Seed 0 after 0 steps")
    slide(page, "Player 1's checkpoint", "Home")
    expect(page.locator(".label").first).to_have_text("1. Seed 0 after 0 steps")


def test_an_empty_experiment_or_one_deleted_in_another_tab_gets_a_sentence(page):
    empty = Trained("empty", make_recipe("ppo"), (RunResult(0, "stopped"),), status="stopped")
    open_store().experiments.add([(empty, [])])
    page.goto(f"/?id={empty.id}")
    shows(page, "Stopped before any seed was tested")
    for title, words in (("Replay", "has no policy: it is stopped"), ("Stress", "has no policy: it is stopped")):
        go_to(page, title)
        shows(page, words)
    job = training.start(make_recipe("cem", steps=50_000_000), range(2), watch=True)
    page.goto(f"/?id={job.id}")
    shows(page, "Training: 0 of 2")
    for key in (job.id, empty.id):
        open_store().library.set_deleted([key], True)
    shows(page, "is in the bin")
    assert job.wait(30)


def test_stress_maps_replay_a_cell_and_can_be_stopped(page):
    lab.train("model-lqr", seeds=1)
    page.goto("/stress")
    shows(page, re.compile(r"passes \d+% of the map"))
    click_chart(page, 0.98, 0.98)
    shows(page, "Pole length (m) 8, Push force (N) 80")
    wait_until(lambda: frame_number(page) > 0)
    page.get_by_role("tab", name="Endurance").click()
    expect(page.locator(".lab-table td").nth(4)).to_have_text("100,000")

    lab.train("ppo", seeds=1, steps=8000, settings={"hidden_size": 256, "learning_rate": 1e-3})
    page.goto("/stress")
    page.get_by_text("Size and ranges").click()
    slide(page, "Cells a side", "End")
    button(page, "Stop").click()
    shows(page, "Stopped:")


@pytest.mark.parametrize("pace", ["One step a press", "8 steps a second"])
def test_play_loses_no_key_press(page, pace):
    page.goto("/play")
    shows(page, "Press ← or → to start")
    page.get_by_text("Show what the agent would do").click()
    shows(page, "The agent would push")
    choose(page, "Pace", pace)  # The keys must work with the focus still in this box.
    expect(page.locator(".player")).to_have_attribute("data-pace", "8" if "8" in pace else "0")
    pushes = []
    page.on("request", lambda request: pushes.extend(re.findall(r"push=(\w+)", request.url)))
    presses = ["left", "right", "right", "left"] * 3 + ["left"] * 20
    for side in presses:
        page.keyboard.press(f"Arrow{side.title()}")
    shows(page, "The agent wins.")
    assert len(pushes) > 12
    assert pushes == presses[: len(pushes)]
    shows(page, f"You scored {len(pushes)}, and it scored")
    button(page, "New game").click()
    shows(page, "You: 0")


def test_the_library_renames_deletes_and_exports(page):
    experiment, name = lab.train("cem", seeds=3, steps=5000), "<img src=x> **b** :smile:"
    page.goto(f"/compare?ids={experiment.id}")
    button(page, "Name and notes").click()
    page.get_by_role("textbox", name="Name", exact=True).fill(name)
    button(page, "Save").click()
    expect(page.locator(".legendtext").first).to_have_text(name)
    page.keyboard.press("Escape")
    assert "manifest.json" in zipfile.ZipFile(download(page, "Bundle (ZIP)")).namelist()
    report = download(page, "Report (HTML)")
    page.get_by_text("Reproduce it").click()
    shows(page, "train cem --steps 5000 --seeds 3")
    button(page, "Rerun it and check").click()
    shows(page, "It matched")
    lab.resume(experiment, steps=9000)
    choose(page, "Show", "Validation")
    button(page, "Rerun it and check").click()  # The earlier check says nothing of the longer run.
    shows(page, "It matched")

    button(page, "Delete").click()
    wait_until(lambda: lab.load(experiment).deleted)
    button(page, "Undo deleting 1 experiment").click()
    button(page, "Load into Train").click()
    assert shown_id(page) == experiment.id
    open_store().library.set_deleted([experiment.id], True)
    go_to(page, "Compare")
    page.get_by_role("tab", name="Bin").click()
    button(page, "Empty the bin").click()
    page.get_by_role("button", name="for good").click()
    shows(page, "The bin is empty")

    page.goto(report.rename(report.with_suffix(".html")).as_uri())
    expect(page.locator(".js-plotly-plot")).to_have_count(3)
    expect(page.locator(".legendtext").first).to_have_text(name)


def test_from_new_agent_to_a_ranking_is_one_command_and_one_click(page, cli, served_home):
    page.goto(re.search(r"/compare\S+", cli.text("new-agent", "mine"))[0])
    button(page, "Train and rank them").click()
    shows(page, re.compile("learns sooner|cannot tell"))
    wait_until(lambda: {"mine", "hill-climb", "reinforce", "ppo"} <= set(trace_names(page)))

    (served_home / "agents" / "mine.py").write_text("x = 1\ndef learn(:\n")
    page.goto("/?agent=mine&seeds=1")
    shows(page, "mine.py, line 2: SyntaxError")
    (served_home / "agents" / "mine.py").write_text("def learn(env, settings, rng):\n    yield 1 / 0\n")
    button(page, "Read the file again").click()
    button(page, "Train").click()
    shows(page, "mine.py, line 2: ZeroDivisionError")


def test_a_comparison_can_be_confirmed(page):
    page.goto("/compare?ids=" + ",".join(lab.train(agent, seeds=5, steps=3000).id for agent in ("cem", "model-lqr")))
    button(page, "Confirm on 30 fresh seeds").click()
    shows(page, re.compile(r"On 30 fresh seeds each: .*“model-lqr \(confirmation\)” learns sooner"))
    expect(page.locator(".lab-table").first).to_contain_text("30 of 30")
    page.goto("/compare?ids=" + ",".join(each.id for each in lab.library()[:2]))
    shows(page, "is a confirmation already")


@pytest.mark.slow
def test_a_confirmation_is_stopped(page):
    short = [lab.train("cem", seeds=2, steps=3000, settings={"population": size}) for size in (10, 30)]
    endless = [replace(each, recipe=replace(each.recipe, budget=50_000_000)) for each in short]
    ids = open_store().experiments.add([(each, []) for each in endless])
    page.goto("/compare?ids=" + ",".join(ids))
    button(page, "Confirm on 30 fresh seeds").click()
    button(page, "Stop confirming").click()
    shows(page, "Resume the confirmation")
    assert [each.status for each in lab.library()[:2]] == ["stopped"] * 2


@pytest.mark.slow
def test_a_confirmation_is_resumed(page):
    pair, jobs = stopped_confirmation()
    page.goto("/compare?ids=" + ",".join(each.id for each in pair))
    page.get_by_role("button", name="Resume the confirmation").click()
    shows(page, "On 30 fresh seeds each")
    assert [lab.load(job.id).status for job in jobs] == ["finished"] * 2


def test_an_import_asks_which_column_and_says_whether_the_run_is_normal(page):
    reference = lab.train("cem", steps=5000, name="the usual")
    page.goto("/compare")
    page.get_by_role("tab", name="Import").click()
    table = b"step,train_reward,eval_reward\n100,9,20\n4000,9,30\n"
    page.locator("input[type=file]").set_input_files({"name": "mine.csv", "mimeType": "text/csv", "buffer": table})
    shows(page, "These are seeds of one experiment")
    page.get_by_role("button", name="Import", exact=True).click()
    choose(page, "Which column holds the returns?", "train_reward")
    page.get_by_role("button", name="Import", exact=True).click()
    shows(page, "An imported log has no policy")
    choose(page, "Set it against", reference.id)
    shows(page, "below every one of them")


def test_a_grid_fills_in_and_its_winner_becomes_a_preset(page):
    page.goto("/?agent=cem&seeds=3&steps=5000")
    shows(page, "Press Train.")
    go_to(page, "Tune")
    choose(page, "And also", "Elite share")
    shows(page, "148 runs")
    page.get_by_role("textbox", name="Values, with commas between").first.fill("3, 30")
    button(page, "Start the sweep").click()  # with no Enter first
    shows(page, "On 10 fresh seeds")
    assert lab.library()[0].plan.grid["population"] == [3, 30]
    click_chart(page, 0.03, 0.97)
    shows(page, "population=3, elite_share=1")
    button(page, "Save the winner as a preset").click()
    page.get_by_role("textbox", name="Name").fill("best yet")
    button(page, "Save").click()
    shows(page, "Saved.")
    assert make_recipe("cem", "best yet").budget == 5000
    page.keyboard.press("Escape")
    button(page, "Load into Train").click()
    expect(page).to_have_url(re.compile(r"set\.population=3&set\.elite_share=1"))


def test_a_search_shows_its_history_coordinates_and_importances(page):
    page.goto("/tune?sweep=" + lab.sweep("cem", trials=14, seeds=2, steps=3000)["id"])
    for label in ("The sweep's results", "Parallel coordinates", "Importances"):
        expect(page.get_by_label(label).locator(".main-svg").first).to_be_visible()


def test_a_lesson_has_an_address_and_answers_in_place(page):
    page.goto("/learn")
    expect(page.locator(".caption")).to_contain_text("angle")
    button(page, "Reward").click()
    expect(page.locator(".caption")).to_contain_text(re.compile("So far|Its return"))
    page.goto("/learn?lesson=tables")
    shows(page, "One update, with real numbers")
    page.get_by_text("Hardly ever").click()
    button(page, "Run the experiment").click()
    shows(page, "You were right.")
    page.get_by_text("The real code").click()
    shows(page, "def practise")
    button(page, "Next: Why a function?").click()
    expect(page).to_have_url(re.compile("lesson=functions"))


def test_no_page_is_wider_than_a_phone(page):
    lab.train("boxes", seeds=2)
    page.set_viewport_size({"width": 390, "height": 844})
    for path in ("", "replay", "stress", "play", "compare", "tune", "learn"):
        page.goto(f"/{path}")
        expect(page.locator(".js-plotly-plot, .screen").or_(page.get_by_text("Start the sweep")).first).to_be_visible()
        assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth <= main.clientWidth"), path


def test_experiments_can_be_chosen_by_keyboard_alone(page):
    wanted, *_ = (lab.train("random", seeds=1, name=name) for name in ("by keyboard", "b", "c"))
    page.goto("/compare")
    box = page.get_by_role("combobox", name="Chosen")
    box.press_sequentially(wanted.id)
    expect(page.get_by_role("option", name="by keyboard")).to_be_visible()
    box.press("ArrowDown")
    box.press("Enter")
    expect(page).to_have_url(re.compile(wanted.id))
    shows(page, "Load into Train")
