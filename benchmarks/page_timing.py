"""Timing a page with the browser's own clock."""

import time

from cartpole_core.server.routes import FIRST_CLICKS_SECONDS
from tests.harness import go_to

CURVE = "[...document.querySelectorAll('.js-plotly-plot')].some(g => g.data?.length > 1)"
PLAYER = "[...document.querySelectorAll('*')].find(each => each.shadowRoot?.querySelector('.player'))?.shadowRoot"


def says(words):
    return f"document.body.innerText.includes({words!r})"


def page_seconds(page, action, condition):
    """From the click or key press as the browser saw it, to the first frame in which `condition` holds."""
    page.evaluate(
        """condition => { window.timed = new Promise((done, fail) => {
            setTimeout(() => fail(new Error(`never held: ${condition}`)), 120_000);
            const begin = () => { const began = performance.now(), holds = new Function(`return ${condition}`);
                const look = () => holds() ? done(performance.now() - began) : requestAnimationFrame(look);
                requestAnimationFrame(look); };
            for (const kind of ['pointerup', 'keydown']) addEventListener(kind, begin, {once: true, capture: true});
        }) }""",
        condition,
    )
    action()
    return page.evaluate("window.timed") / 1000


def visit(page, url, condition):
    page.goto(url)
    page.wait_for_function(condition)
    page.wait_for_timeout(500)


def switch_seconds(page, url, title, condition):
    """A click in the navigation, from the page at `url`."""
    visit(page, url, f"document.querySelector('.js-plotly-plot') || {says('New game')}")
    has_left = f"document.querySelector('h1')?.innerText != {page.inner_text('h1')!r}"
    return page_seconds(page, lambda: go_to(page, title), f"{has_left} && {condition}")


def warmed(page, server):
    visit(page, server.url, f"{says('Press Train')} && !{says('Compiling')}")
    time.sleep(FIRST_CLICKS_SECONDS + 2)  # The slow imports follow the kernels.
