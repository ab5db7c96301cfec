"""The page in headless Chromium."""

import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from scenewise.draw import class_colour
from scenewise.live.browser import Browser
from scenewise.live.sources import find_source
from scenewise.places.belief import Belief

MARKUP = "<img src=x id=made><b>"
PHONE = {"width": 360, "height": 740}
COUNT_COLOUR = """([red, green, blue]) => {
    const canvas = document.getElementById("picture");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((one, at) => !(at % 4) && one == red && data[at + 1] == green && data[at + 2] == blue).length;
}"""


@pytest.fixture
def page(chromium):
    page, errors = chromium.new_page(viewport=PHONE), []
    page.on("pageerror", errors.append)
    yield page
    page.close()
    assert not errors


@pytest.fixture
def places():
    """In place of a place model: every frame is of the second place."""
    belief = Belief(label=MARKUP, probabilities=np.array([0.1, 0.9]), unknown=0.0)
    return SimpleNamespace(
        labels=("hall", MARKUP), tracker=lambda: SimpleNamespace(step=lambda _: belief), scene_of=lambda _: {}
    )


@pytest.mark.usefixtures("short_waits")
def test_a_stream_is_shown_switched_and_lost(page, live, network_camera, model, places, picture):
    cut, requested = threading.Event(), []

    def frames():
        while not cut.wait(0.05):
            yield picture

    camera = network_camera(lambda number: frames() if number == 1 else None)
    source = find_source(f"http://admin:hunter2@{camera.host}/?key=hunter3", retries=2)
    names = (MARKUP * 5, *model.classes[1:])
    try:
        session, link = live(source, replace(model, classes=names), places=places, token="a token")
        page.on("request", lambda request: requested.append(request.url))
        page.goto(link)
        page.wait_for_selector("body[data-state=live]")
        assert page.locator("#presence .name").all_text_contents() == list(names)
        assert page.inner_text("#place").startswith(MARKUP)
        assert not page.locator("#made, b").count()
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        found = session.view.reading.findings[0].detections
        assert page.evaluate(COUNT_COLOUR, class_colour(found.class_ids[0])) > 200

        page.uncheck("#context")
        page.wait_for_selector("#caption:has-text('Context is off')")
        assert not session.view.reading.context
    finally:
        cut.set()
    page.wait_for_selector("body[data-state=failed]")
    assert "gave up after 2 retries" in page.inner_text("#message")
    assert "hunter" not in page.content()
    assert all(url.startswith((link.partition("?")[0], "data:", "blob:")) for url in requested)


def test_the_browsers_own_camera_is_a_source(page, live, model):
    session, link = live(Browser(), model)
    page.goto(link)
    page.click("button:has-text('Start the camera')")
    page.wait_for_selector("body[data-state=live] #picture")
    red, green, blue = session.view.reading.pixels.mean(axis=(0, 1))
    assert green > 2 * max(red, blue)  # as Chromium's fake camera is
    page.click("text=Stop the camera")
    page.wait_for_selector("#message:has-text('The camera has stopped')")


def test_another_sites_page_gets_nothing(page, live, site, model):
    session, link = live(Browser(), model)

    def answer(handler, _):
        handler.send_response(200)
        handler.send_header("Content-Type", "text/html")
        handler.end_headers()
        handler.wfile.write(f'<iframe src="{link}"></iframe>'.encode())

    page.goto(f"http://{site(answer).host}/")
    assert not page.frames[1].locator("#context").count()
    tries = """(link) => Promise.allSettled([
        fetch(link + "frame"),
        fetch(link + "frame", { mode: "no-cors" }),
        fetch(link + "context", { method: "PUT", body: "off" }),
    ]).then((all) => all.map((one) => one.status))"""
    assert page.evaluate(tries, link) == ["rejected"] * 3
    assert session.context
