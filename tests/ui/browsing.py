"""Steps that the browser tests share."""

import re

from playwright.sync_api import expect

from tests.harness import button, chart, wait_until

expect.set_options(timeout=45_000)


def shows(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def trace_names(page):
    return chart(page, "graph.data.map(trace => trace.name)")


def shown_id(page):
    return wait_until(lambda: re.search(r"[?&]id=(\w+)", page.evaluate("location.search")))[1]


def frame_number(page):
    return int(page.locator(".player").first.get_attribute("data-frame") or -1)


def slide(page, label, key):
    page.get_by_role("slider", name=label).first.press(key)


def download(page, label):
    with page.expect_download() as caught:
        button(page, label).click()
    return caught.value.path()


def field(page, label):
    return page.get_by_role("textbox", name=f"Type {label}")


def box(page, label, nth=0):
    return page.get_by_role("combobox", name=label).nth(nth)


def scrub(page, step):
    page.get_by_label("Step", exact=True).fill(str(step))
    wait_until(lambda: frame_number(page) == step)
