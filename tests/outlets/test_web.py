import asyncio
import html
import random
import re
import shutil
import socket
import subprocess
import threading

import pytest
from prometheus_client.parser import text_string_to_metric_families
from river.cluster import KMeans

from benchmarks.receivers import fetch
from river_catdrift import aio, cluster, outlets
from river_catdrift.aio.sinks import delivery
from river_catdrift.outlets import board, metrics
from river_catdrift.report import live


async def get(web, path="", *arguments, **headers):
    return await asyncio.to_thread(fetch, web.url + path, *arguments, **headers)


async def page_with(web, words, path=""):
    async with asyncio.timeout(30):
        while True:
            page = re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", (await get(web, path))[1], flags=re.S)
            if words in (text := " ".join(html.unescape(page).split())):
                return text
            await asyncio.sleep(0.05)


def samples(text):
    found = text_string_to_metric_families(text)
    return {(each.name, *each.labels.values()): each.value for family in found for each in family.samples}


async def test_what_is_wrong_comes_first_also_after_a_restart(house, tmp_path):
    keys = ["z/sink", "z/door", "z/lamp", "z/back"]
    async with house(web := outlets.Web(0, timezone="Europe/Berlin"), state=tmp_path) as home:
        assert web.url.startswith("http://127.0.0.1:")
        await page_with(web, "No rows have been learned yet")
        await home.send(keys, 300)
        await home.send(keys[:2], 9)
        await home.send(["z/back"])
        await home.send(["z/sink"], leak=True)
        before = await page_with(web, "1 open incident and 1 silent device")
    assert re.search(
        r"z/sink high severity leak=True appeared at 14:10 CEST.* z/lamp silent .* z/back was silent", before
    )
    async with house(web := outlets.Web(0, timezone="Europe/Berlin"), state=tmp_path):
        await page_with(web, before)
        device = await page_with(web, "1 open incident", "?key=z%2Fsink")
        assert "States by the clock" in device and "leak category False (100%)" in device
        assert "z/sink" not in (await page_with(web, "z/door", "?find=DOOR")).partition("Devices")[2]
        assert (await get(web, "?key=nobody"))[0] == 404


async def test_metrics_have_a_bounded_number_of_series(house, monkeypatch):
    monkeypatch.setattr(metrics, "MAX_LABELLED_KEYS", 3)
    keys = ['a"\n\\b', *(f"k{n}" for n in range(9))]
    async with house(web := outlets.Web(0)) as home:
        await home.send(keys, 300)
        await home.send([keys[0], keys[-1]], leak=True)
        await page_with(web, "10 devices · 3,002 rows")
        text = (await get(web, "metrics"))[1]
    found = samples(text)
    assert (found["catdrift_rows_total",], found["catdrift_keys",], found["catdrift_healthy",]) == (
        3002,
        10,
        1,
    )
    assert found["catdrift_open_incidents", "high"] == found["catdrift_events_total", "drift"] == 2
    assert {name[1]: n for name, n in found.items() if name[0] == "catdrift_key_open_incidents"} == {
        keys[0]: 1,
        "k0": 0,
        "k1": 0,
    }
    if shutil.which("promtool") is None:
        pytest.skip("the rest needs promtool on PATH")
    checked = subprocess.run(["promtool", "check", "metrics"], input=text, text=True, capture_output=True)
    assert (checked.returncode, checked.stderr) == (0, "")


async def test_past_the_limit_a_key_is_listed_once_it_has_an_alert(house, monkeypatch):
    monkeypatch.setattr(board, "MAX_KEYS", 2)
    async with house(web := outlets.Web(0)) as home:
        await home.send(["k1", "k2", "k3", "k4"], 300)
        await home.send(["k4"], leak=True)
        assert "k3" not in await page_with(web, "k4 high severity")


async def test_it_is_read_only_and_refuses_a_foreign_host(house):
    async with house(web := outlets.Web(0, hosts=["monitor.lan"])):
        for host in ("localhost", "127.0.0.1:80", "[::1]:8080", "Monitor.LAN:443"):
            assert (await get(web, "metrics", Host=host))[0] == 200
        for host in (
            "evil.example",
            "localhost.evil.example",
            "127.0.0.1.evil.example:80",
            "203.0.113.5",
            "",
        ):
            assert [(await get(web, path, Host=host))[0] for path in ("", "metrics", "health")] == [403] * 3
        assert [(await get(web, "", method))[0] for method in ("POST", "PUT", "DELETE")] == [405] * 3
        assert (await get(web, "", "HEAD")) == (200, "")
        assert [(await get(web, path))[0] for path in ("../state.sqlite", "?key=%ff")] == [404, 400]


async def test_a_bad_or_a_taken_address_is_a_clear_error(house):
    with pytest.raises(ValueError, match="PORT or HOST:PORT"):
        outlets.Web("localhost")
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(OSError, match="can't listen on 127.0.0.1"),
    ):
        async with house(outlets.Web(taken.getsockname()[1])):
            pass


async def test_health_fails_while_the_broker_is_away_or_a_sink_is_stuck(broker, monkeypatch):
    monkeypatch.setattr(delivery, "_STUCK_SECONDS", 0.1)
    web, source, released = outlets.Web(0), aio.MQTT(broker.url, "a"), asyncio.Event()

    async def slow_sink(event):
        await released.wait()

    async def disturb():
        try:
            await page_with(web, '"ok"', "health")
            broker.stop()
            await page_with(web, "no connection to the broker")
            assert (await get(web, "health"))[0] == 503
            broker.start()
            await page_with(web, '"ok"', "health")
            broker.publish([("a", '{"on": true}')], retain=False)
            while "slow_sink takes no events" not in (await get(web, "health"))[1]:
                broker.publish([("a", '{"on": true}')])
                await asyncio.sleep(0.1)
            released.set()
            await page_with(web, '"ok"', "health")
        finally:
            processor.stop()

    async with aio.Processor(cluster.KModes(2), labels=True, sinks=[web, slow_sink]) as processor:
        disturbing = asyncio.create_task(asyncio.wait_for(disturb(), 60))
        async for _ in processor.run(source):
            pass
        await disturbing


async def test_health_answers_and_fails_while_the_event_loop_is_stuck(house, monkeypatch):
    async with house(web := outlets.Web(0)):
        await page_with(web, '"ok"', "health")
        monkeypatch.setattr(outlets.web, "STUCK_SECONDS", 0)
        assert fetch(f"{web.url}health") == (
            503,
            '{"status": "failing", "troubles": ["The service is stuck."]}\n',
        )


async def test_learning_goes_on_while_a_page_is_drawn(house, monkeypatch):
    began, may_end, draw = threading.Event(), threading.Event(), live.device
    monkeypatch.setattr(live, "device", lambda *a, **k: (began.set(), may_end.wait(60), draw(*a, **k))[-1])
    async with house(web := outlets.Web(0)) as home:
        await home.send(["a"], 300)
        await page_with(web, 'key="a"', "metrics")
        page = asyncio.create_task(get(web))
        await asyncio.to_thread(began.wait, 60)
        await home.send(["a"], 100, leak=True)
        assert (await get(web, "health"))[0] == 200 and not page.done()
        may_end.set()
        assert "After 300 rows" in (await page)[1]


async def test_being_looked_at_changes_no_result(house, monkeypatch):
    monkeypatch.setattr(outlets.web, "_REST", 0)
    monkeypatch.setattr(outlets.web, "_BRIEF_SECONDS", 0)
    results = []
    for is_watched in (False, True):
        rng = random.Random(0)
        async with house(web := outlets.Web(0)) as home:
            for step in range(12):
                await home.send(["a"], rng.randrange(5, 120), mode=rng.choice("xyz"), level=step // 6)
                assert not is_watched or (await get(web))[0] == 200
        model = home.processor.model("a")
        results.append((home.events, model.clusters, model.lineage.spells.tolist()))
    assert results[0] == results[1] and model.n_drifts


async def test_a_model_of_river_s_own_is_listed(house):
    async with house(web := outlets.Web(0), model=KMeans(2, seed=1)) as home:
        await home.send(["pump"], 5)
        assert "state" in await page_with(web, "pump")
