"""The live page in Chromium, on the real command and a real broker."""

import json
import signal

from playwright.sync_api import expect

from benchmarks.mosquitto import free_port
from tests.service.conftest import broker, catdrift, start_broker  # noqa: F401

SINK = 'z/<img src=x onerror=alert(1)>&key="?'


def test_the_page_follows_the_feed(browser, broker, catdrift):  # noqa: F811
    url = f"http://127.0.0.1:{free_port()}/"
    service = catdrift("run", broker.url, "--topic", "z/#", "--http", url[7:-1]).subscribed()
    page, problems = browser.new_page(viewport={"width": 380, "height": 800}), []
    page.on("pageerror", problems.append)
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith(url) or problems.append(request.url))

    def shows(selector, words):
        expect(page.locator(selector)).to_contain_text(words, timeout=60_000)

    def send(topics, n, leak=False):
        broker.publish((topic, json.dumps({"leak": leak, "on": 1})) for _ in range(n) for topic in topics)

    page.add_init_script("{ const wait = setTimeout; setTimeout = (f, ms) => wait(f, Math.min(ms, 200)); }")
    page.goto(url)
    shows("#now", "No rows have been learned yet")
    send([SINK], 300)  # a single device gets the whole page
    page.wait_for_selector(".diagram tspan", timeout=60_000)
    send([f"z/lamp{n}" for n in range(20)], 1)
    page.fill("#find", "lamp19")
    send([SINK], 1, leak=True)
    shows("#now", "leak=True appeared")
    assert page.locator(".key:visible .name").all_inner_texts() == ["z/lamp19"]
    assert page.evaluate("document.activeElement.id") == "find"
    assert page.evaluate("document.documentElement.scrollWidth") <= 380

    page.click("#now .incident:has(.spark) a")
    shows("h1", SINK)
    is_open = "document.getElementById('m-change-1').open"
    was_open = page.evaluate(is_open)
    page.click("#m-change-1 summary")
    send([SINK], 100)
    shows("#m-change-1", "has been over since")
    assert page.evaluate(is_open) is not was_open
    assert page.locator("img").count() == 0

    assert service.end(signal.SIGTERM) == 0, service.errors
    shows("#lost", "The monitor doesn't answer")
    page.close()
    assert problems == []
