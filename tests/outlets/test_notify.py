import email
import email.policy
import logging
import socketserver
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.receivers import Webhook
from river_catdrift import outlets
from river_catdrift.evolution import Drift, Recovered, ShareChange
from river_catdrift.outlets import queue
from river_catdrift.outlets.alerts import Alert, alert_of, is_alert, message_of
from river_catdrift.outlets.pacing import Pacing

SECRET = "s3cr3t-t0ken"


@pytest.fixture
def no_gathering(monkeypatch):
    monkeypatch.setattr("river_catdrift.outlets.pacing.QUIET", 0.05)


async def test_a_leak_and_its_end_in_plain_words_and_local_time(house, hook, until, no_gathering):
    url = f"http://{hook.address}/hook?token={SECRET}"
    async with house(outlets.Notify(url, timezone="Europe/Berlin", names={"+/0x54": "Sink"})) as home:
        await home.send(["z/0x54"], 300)
        await home.processor.name("z/0x54", 0, "Dry")
        await home.send(["z/0x54"], leak=True)
        await until(lambda: hook.messages)
        await home.send(["z/0x54"], 100)
    leak, end = hook.messages
    assert (leak["title"], leak["type"], leak["path"]) == (
        "Sink: leak changed",
        "failure",
        f"/hook?token={SECRET}",
    )
    assert leak["message"].startswith(
        "leak=True appeared at 14:00 CEST; it was not seen in the 300 rows before."
    )
    assert leak["message"].endswith("(2026-07-01 14:00 CEST, incident 1)")
    assert (end["title"], end["type"]) == ("Sink: back to normal", "success")
    assert "over since 14:01 CEST" in end["message"] and 'state is "Dry"' in end["message"]


async def test_a_storm_is_one_message_with_the_leak_first(house, hook, until):
    devices = [f"z/lamp{n}" for n in range(40)]
    async with house(outlets.Notify(f"json://{hook.address}", timezone="UTC")) as home:
        await home.send(["z/sink", *devices], 300)
        await home.send(["z/sink"], 10)
        await home.send(["z/sink"], leak=True)
        await until(lambda: hook.messages)
    (storm,) = hook.messages
    assert storm["title"] == "1 new change, 40 devices fell silent"
    assert storm["message"].startswith("z/sink, leak changed (2026-07-01 12:10 UTC): leak=True")
    assert all(device in storm["message"] for device in devices)


async def test_a_receiver_that_is_down_loses_nothing_and_holds_up_nobody(
    house, hook, until, tmp_path, caplog, no_gathering
):
    caplog.set_level(logging.INFO)
    hook.status = 500
    with Webhook() as other:

        def notify(password):
            urls = [f"json://me:{password}@{hook.address}/{password}", f"json://{other.address}"]
            return outlets.Notify(urls, folder=tmp_path)

        async with house(notify(SECRET), state=tmp_path, labels=True) as home:
            await home.send(["a", "b"], 300)
            await home.send(["a"], leak=True)
            await until(lambda: hook.n_refused and other.messages)
            await home.send(["b", "a"], 6000, leak=False)  # more events than the outbox holds
        n_other, hook.status = len(other.messages), 200
        async with house(notify("put-right"), state=tmp_path):
            await until(lambda: hook.messages)
        assert len(other.messages) == n_other
    (late,) = hook.messages
    assert late["title"] == "1 new change, 1 change ended" and late["path"] == "/put-right"
    assert "Notification receiver 1 (JSON) didn't take an alert: it answered with status 500" in caplog.text
    assert SECRET not in caplog.text
    assert not any(SECRET.encode() in file.read_bytes() for file in tmp_path.iterdir())
    assert (tmp_path / queue.FILE).stat().st_mode & 0o077 == 0


async def test_a_receiver_that_comes_back_is_tried_again(house, hook, until, monkeypatch, no_gathering):
    monkeypatch.setattr(outlets.notify, "_STUCK_SECONDS", 0)
    hook.status = 503
    async with house(notify := outlets.Notify(f"json://{hook.address}")) as home:
        await home.send(["a"], 300)
        await home.send(["a"], leak=True)
        await until(lambda: "status 503" in " ".join(notify.observer.vitals().troubles))
        hook.status = 200
        await until(lambda: hook.messages and not notify.observer.vitals().troubles)
    assert len(hook.messages) == 1


async def test_keys_have_their_own_receivers_and_a_muted_one_has_none(house, hook):
    routes = {"shed/#": f"json://{hook.address}/shed", "+/test": []}
    keys = ["shed/tap", "shed/test", "house/tap", "house/muted"]
    async with house(outlets.Notify(f"json://{hook.address}/all", routes=routes)) as home:
        await home.send(keys, 300)
        await home.processor.mute("house/muted", 10**9)
        await home.send(keys, leak=True)
    assert sorted((each["path"], each["title"]) for each in hook.messages) == [
        ("/all", "house/tap: leak changed"),
        ("/shed", "shed/tap: leak changed"),
    ]


async def test_an_event_that_is_handed_over_again_is_sent_once(hook, tmp_path):
    for _ in range(2):
        notify = outlets.Notify(f"json://{hook.address}", folder=tmp_path)
        await notify.open()
        await notify.send([Drift(row=9, onset=5, kind="shares", key="a")], [])
        await notify.close()
    assert len(hook.messages) == 1


async def test_a_value_stays_text_in_an_e_mail(house):
    letters = []

    class Smtp(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    text = b"".join(iter(self.rfile.readline, b".\r\n"))
                    letters.append(email.message_from_bytes(text, policy=email.policy.default))
                self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Smtp) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"mailto://127.0.0.1:{server.server_address[1]}?from=monitor@example.org&to=me@example.org"
        async with house(outlets.Notify(url)) as home:
            await home.send(["z/sink\nBcc: x"], 300)
            await home.send(["z/sink\nBcc: x"], leak="<b>@everyone</b>")
        server.shutdown()
    (letter,) = letters
    assert letter["Subject"] == r"z/sink\nBcc: x: leak changed" and letter["Bcc"] is None
    assert letter.get_body(["html"]) is None and "<b>@\u200beveryone</b>" in letter.get_body().get_content()


@pytest.mark.parametrize("url", [f"nope://{SECRET}", f"slack://{SECRET}", SECRET, f"http://[{SECRET}"])
def test_a_bad_url_is_refused_without_being_quoted(url, caplog):
    with pytest.raises(ValueError, match="notification URL 2 is none that Apprise takes") as error:
        outlets.Notify(["json://127.0.0.1", url])
    assert SECRET not in f"{error.value} {error.value.__context__} {caplog.text}"


def test_what_is_routine_is_no_alert_and_states_go_by_name():
    change = {"row": 9, "onset": 5, "incident": 1}
    assert not is_alert(Drift(kind="shares", routine=True, **change))
    assert not is_alert(Recovered(end=8, routine=True, **change))
    drift = Drift(kind="shares", shares=(ShareChange(3, 0.1, 0.9, "Defrosting"),), **change)
    assert 'The state "Defrosting" went from 10% to 90% of rows.' in alert_of(drift, "Fridge", "").text


def alert(kind="high", incident=1, device="a"):
    return Alert(kind, device, "changed", "Text.", "14:05", incident)


def sendings(arrivals):
    """When messages go out, and with how many alerts, for alerts that come at some times."""
    pacing, waiting, sent = Pacing(), [], []
    for time, each in [*arrivals, (1e9, None)]:
        if (due := pacing.due) <= time:
            pacing.begin()
            pacing.succeeded(waiting, due)
            sent, waiting = [*sent, (due, len(waiting))], []
        if each is not None:
            waiting.append(each)
            pacing.add([each], time)
    return sent


def test_a_long_storm_is_a_message_a_minute_and_a_leak_after_it_is_prompt():
    *storm, (time, count) = sendings([(n / 10, alert()) for n in range(1200)] + [(130, alert())])
    assert [round(time) for time, _ in storm] == [3, 63, 123]
    assert (time, count) == (133, 1)


@pytest.mark.parametrize("pause", [0.1, 2, 4])
def test_a_leak_in_the_middle_of_a_storm_is_prompt(pause):
    storm = [(n * pause, alert("silent", n)) for n in range(int(100 / pause))]
    leaks = [(time, alert()._replace(headline="leak changed")) for time in (40.05, 50.05)]
    sent = sendings(sorted([*storm, *leaks]))
    assert all(any(start < time <= start + 3 for time, _ in sent) for start, _ in leaks)


def test_the_stragglers_of_a_silence_are_gathered_but_hold_up_no_leak():
    deaths = [(20 * n, alert("silent", 7)) for n in range(10)]
    assert sendings(deaths) == [(1.5, 1), (320, 9)]
    assert sendings([*deaths, (200, alert())]) == [(1.5, 1), (201.5, 10)]


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 20), max_size=60))
def test_every_alert_goes_out_within_a_minute_and_never_more_than_six_messages_in_one(gaps):
    times = [sum(gaps[: n + 1]) for n in range(len(gaps))]
    sent = sendings([(time, alert()) for time in times])
    delivered = [time for time, count in sent for _ in range(count)]
    assert len(delivered) == len(times) and all(0 < b - a <= 60.001 for a, b in zip(times, delivered))
    assert all(later - time >= 59.999 for (time, _), (later, _) in zip(sent, sent[6:]))


@pytest.mark.parametrize("room", [160, 8000])
def test_a_message_fits_its_receiver(room):
    alerts = [alert("over", n, f"device{n}") for n in range(5000)] + [alert(device="sink")]
    title, body, type = message_of(alerts, 0, room)
    assert (title, type) == ("1 new change, 5,000 changes ended", "failure")
    assert len(body) <= room and body.startswith("sink, changed")


def test_past_the_limit_the_oldest_alerts_are_counted(monkeypatch):
    monkeypatch.setattr(queue, "MAX_WAITING", 3)
    waiting = queue.Queue(None)
    waiting.add((str(n), alert(incident=n), ["JSON 1"]) for n in range(5))
    waiting.hand_over(["ntfy 1"])
    alerts, n_older, last = waiting.waiting("ntfy 1")
    assert ([each.incident for each in alerts], n_older) == ([2, 3, 4], 2)
    assert "2 earlier alerts" in message_of(alerts, n_older, 1000).body
    waiting.done("ntfy 1", last)
    assert waiting.waiting("ntfy 1") == ([], 0, 0)
    waiting.close()
