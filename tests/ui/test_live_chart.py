"""A chart keeps what people do to it while new data arrives."""

import pytest

from cartpole_core.charts.colours import BLUE
from cartpole_core.charts.figure import axis, figure, line, to_json
from cartpole_core.server.routes import PLOTLY_PATH
from cartpole_core.ui.widgets.layout import static
from tests.harness import chart, new_page


@pytest.fixture
def visitor(browser, server):
    """A new one for each test, since a stopped clock belongs to the whole context."""
    return new_page(browser, base_url=server.url).context


class LiveChart:
    """plot.js by itself, with the clock stopped, so that a test decides what happens between two mouse events."""

    def __init__(self, page):
        self.page, self.points = page, 10
        page.clock.install(time=0)
        page.goto("/_stcore/health")
        page.set_content("<!doctype html><main style='width: 600px; --st-background-color: white'></main>")
        page.evaluate(
            """async script => {
                const file = new Blob([script], { type: "text/javascript" });
                const { default: mount } = await import(URL.createObjectURL(file));
                window.main = document.querySelector("main");
                window.clicks = [];
                const setTriggerValue = (_, point) => clicks.push(point);
                window.update = data => mount({ parentElement: main, data, setTriggerValue });
            }""",
            static("plot.js"),
        )
        page.clock.pause_at(3600)
        self.update()
        page.locator(".legendtoggle").first.wait_for()

    def data(self, names="abc"):
        self.points += 1
        x = list(range(self.points))
        drawn = figure([line(name, x, x, BLUE) for name in names], axis("x"), axis("y"))
        return {"figure": to_json(drawn), "plotly": f"/{PLOTLY_PATH}", "height": 300, "view": "same", "clickable": True}

    def update(self, names="abc"):
        self.page.evaluate("data => { window.cleanUp = update(data) }", self.data(names))

    def update_twice(self):
        for _ in range(2):
            self.update()
            self.wait(60)  # for Plotly to work out again what is under the mouse

    def resize(self):
        self.page.evaluate(
            """() => new Promise(seen => {
                main.style.width = "560px";
                new ResizeObserver(() => seen()).observe(main);
            })"""
        )
        self.wait(200)

    def wait(self, milliseconds=1000):
        self.page.clock.run_for(milliseconds)

    def point_at(self, selector):
        box = self.page.locator(selector).first.bounding_box()
        self.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        self.wait()

    def click(self, meanwhile=lambda: None):
        self.page.mouse.down()
        meanwhile()
        self.page.mouse.up()

    def zoom(self, meanwhile=lambda: None):
        self.page.mouse.move(150, 100)
        self.page.mouse.down()
        self.page.mouse.move(250, 150)
        meanwhile()
        self.page.mouse.move(350, 200)
        self.page.mouse.up()

    def settled(self):
        """Whether it is zoomed and what is hidden, once it shows the newest data."""
        self.wait()
        assert chart(self.page, "graph.data[0].x.length") == self.points
        hidden = "graph.data.filter(trace => trace.visible == 'legendonly').map(trace => trace.name).join('')"
        return tuple(chart(self.page, f"[!graph.layout.xaxis.autorange, {hidden}]"))


@pytest.fixture
def live(page):
    return LiveChart(page)


def test_an_overtaken_update_leaves_the_chart_and_its_zoom(live):
    live.zoom()
    live.page.evaluate("data => update(data)()", live.data())  # Streamlit cleans up at once after such an update.
    live.update()
    assert live.settled() == (True, "")
    live.zoom(live.update_twice)
    live.wait()
    live.click()
    live.click(live.update_twice)
    assert live.settled() == (False, "")


def test_clicks_on_the_curve_and_the_legend_outlast_redraws(live):
    for count, meanwhile in enumerate((live.update_twice, live.resize), 1):
        live.point_at(".nsewdrag")
        live.click(meanwhile)
        assert live.settled() == (False, "")
        assert live.page.evaluate("clicks.length") == count
    assert chart(live.page, "graph.querySelector('svg').clientWidth") == 560

    live.point_at(".legendtoggle")
    live.click()
    live.click(live.update_twice)
    assert live.settled() == (False, "bc")
    live.click()
    live.update("zabc")  # Another trace takes the place of the one just clicked.
    assert live.settled() == (False, "abc")


def test_a_held_back_redraw_happens_though_the_release_goes_unreported(live):
    for sign in ("new Event('blur')", "new PointerEvent('pointermove')", "new PointerEvent('pointercancel')"):
        live.point_at(".nsewdrag")
        live.page.mouse.down()
        live.update()
        live.wait()
        assert chart(live.page, "graph.data[0].x.length") < live.points
        live.page.evaluate(f"dispatchEvent({sign})")
        live.settled()
        live.page.mouse.up()


@pytest.mark.parametrize("during", ["a draw", "a drag"])
def test_a_chart_can_be_removed_at_any_moment(live, during):
    graph = live.page.locator(".js-plotly-plot").element_handle()
    remove = "() => { main.remove(); cleanUp(); }"
    if during == "a draw":
        graph.evaluate(f"graph => graph.once('plotly_beforeplot', () => queueMicrotask({remove}))")
        live.page.mouse.move(150, 100, steps=2)  # A hover is pending too.
        live.update("zabc")
    else:
        live.zoom(lambda: live.page.evaluate(remove))
    live.wait()
    assert graph.evaluate("graph => !graph.isConnected && !graph.data")
