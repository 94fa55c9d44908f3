import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from river_catdrift.io.payloads import (
    MAX_PAYLOAD_BYTES,
    MAX_TOPICS,
    PayloadError,
    availability,
    decode,
    left_out,
)


@pytest.mark.parametrize(
    ("payload", "rows"),
    [
        (
            b'{"contact":false,"battery":97,"last_seen":"2026-03-01T08:00:00Z","update":{"state":"idle"}}',
            [{"contact": False, "battery": 97, "last_seen": "2026-03-01T08:00:00Z", "update.state": "idle"}],
        ),
        (
            b'{"Time":"08:00","ENERGY":{"Total":12.5,"Power":[40,0]}}',
            [{"Time": "08:00", "ENERGY.Total": 12.5, "ENERGY.Power.0": 40, "ENERGY.Power.1": 0}],
        ),
        (b'[{"n":"door","vb":true},{"n":"temp","v":21.5}]', [{"door": True, "temp": 21.5}]),
        (
            b'[{"bn":"d1/","bv":20,"n":"in","v":1},{"n":"out","v":-2,"u":"Cel"}]',
            [{"d1/in": 21, "d1/out": 18}],
        ),
        (b'[{"bn":"temp","v":1,"t":0},{"v":2,"t":60}]', [{"temp": 1}, {"temp": 2}]),
        (b'[{"n":"a","colour":"red"},{"n":"b"}]', [{"n": "a", "colour": "red"}, {"n": "b"}]),
        (b'[{"n":1,"v":2},{"n":3,"v":4}]', [{"n": 1, "v": 2}, {"n": 3, "v": 4}]),
        (b"[3, 4]", [{"t.0": 3, "t.1": 4}]),
        (b'\xef\xbb\xbf {"a":"\\ud83d\\ude00"}\r\n', [{"a": "\U0001f600"}]),
        (b'[{"n":"a","v":1,"vendor":"x"}]', [{"a": 1}]),
        (b'{"a":nan,"b":-nan,"c":"nan"}\0', [{"a": None, "b": None, "c": "nan"}]),
        (b"{}", [{}]),
        (b"[]", []),
        (b"", []),
    ],
)
def test_json_payloads(payload, rows):
    latest = {}
    assert decode("t", payload, latest) == rows
    assert latest == {}


@pytest.mark.parametrize(
    ("payload", "value"),
    [("Online", "Online"), ("21.5", 21.5), ("-3", -3), ("007", "007"), ('"on"', "on"), ("true", True),
     ("nan", None), ("null", None), ("1e999", "1e999"), ("unavailable", "unavailable"), ("21.5\0", 21.5),
     ("[Live] News", "[Live] News"), ("[2026] Hits", "[2026] Hits"), ('"Heroes" live', '"Heroes" live'),
     ("255,255,255", "255,255,255"), ("1,234.5", 1234.5)],
)  # fmt: skip
def test_bare_values(payload, value):
    [row] = decode("t", payload.encode(), {})
    assert row == {"t": value}
    assert type(row["t"]) is type(value)


def test_senml_has_a_row_for_each_time_and_a_column_for_each_unit():
    pack = [
        {"bn": "dev", "bt": 1.3e9, "bu": "%RH", "v": 20},
        {"t": 60, "v": 21},
        {"u": "lat", "v": 60.1},
        {"u": "lat", "t": 60, "v": 60.2},
    ]
    rows = decode("t", json.dumps(pack).encode(), {})
    assert rows == [{"dev (%RH)": 20, "dev (lat)": 60.1}, {"dev (%RH)": 21, "dev (lat)": 60.2}]
    assert [row.seconds(arrival=2e9) for row in rows] == [1.3e9, 1.3e9 + 60]
    assert decode("t", b'[{"n":"a","t":-5,"v":1}]', {})[0].seconds(arrival=2e9) == 2e9 - 5


def test_bare_topics_share_a_row_that_later_messages_leave_alone():
    latest = {}
    assert decode("door", b"on", latest, retained=True) == []
    assert decode("hall", b'{"a": 1}', latest, retained=True) == []
    first = decode("temp", b"21.5", latest)
    assert decode("temp", b"", latest) == []
    restored = json.loads(json.dumps(latest))
    assert (
        decode("door", b"off", latest) == decode("door", b"off", restored) == [{"door": "off", "temp": 21.5}]
    )
    assert first == [{"door": "on", "temp": 21.5}]


def test_the_topics_heard_from_longest_ago_are_forgotten():
    latest = {}
    for number in range(MAX_TOPICS + 50):
        decode(f"t/{number}", b"1", latest)
        decode("busy", b"1", latest)
    assert len(latest) == MAX_TOPICS
    assert "busy" in latest
    assert "t/0" not in latest


BAD = {
    "decoder=": b"\xff\xd8\xff",
    "binary, not text": b"\x00\x01",
    "broken JSON at character 6": b'{"a": ',
    "surrogates": b'{"a": "\\ud800"}',
    "digits": b'{"a": ' + b"9" * 5000 + b"}",
    "bytes, and the limit": b" " * (MAX_PAYLOAD_BYTES + 1),
    "characters, and the limit": b"x" * 5000,
    "nested more than": b'{"a":' * 40 + b"1" + b"}" * 40,
    "JSON is nested": b"[" * 100_000,
    "must be understood": b'[{"n":"a","v":1,"unit_":2}]',
    "SenML time": b'[{"n":"a","v":1,"t":"noon"}]',
    "not both numbers": b'[{"n":"a","bv":"x","v":1}]',
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_payload_names_its_cause_and_changes_nothing(cause):
    latest = {"t": "on"}
    with pytest.raises(PayloadError, match=cause):
        decode("t", BAD[cause], latest)
    assert latest == {"t": "on"}


KEYS = st.sampled_from(["n", "bn", "v", "bv", "vb", "s", "a", "a.n"])
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner),
)


@given(st.lists(st.binary() | VALUES.map(lambda value: json.dumps(value).encode())))
def test_any_payload_gives_flat_rows_or_is_rejected(payloads):
    latest = {}
    for payload in payloads:
        with contextlib.suppress(PayloadError):
            for row in decode("t", payload, latest):
                assert not any(isinstance(value, list | dict) for value in row.values())
    json.dumps(latest, allow_nan=False)


@pytest.mark.parametrize(
    "topic",
    ["zigbee2mqtt/bridge/devices", "z2m/bridge/anything", "home/zigbee/bridge/logging", "z2m/lamp/set",
     "z2m/lamp/set/state", "z2m/lamp/get", "cmnd/plug/POWER", "homeassistant/sensor/node/temp/config",
     "homeassistant/light/lamp/config", "node/switch/relay/command", "node/debug", "shellyplus1-a8/rpc",
     "shellies/plug/relay/0/command", "v3/app@ttn/devices/d1/down/push",
     "application/1/device/ab/command/down", "application/1/device/ab/event/txack", "ha/vacuum/robot/config",
     "homie/car/$name", "homie/car/engine/speed/$unit", "homie/5/car/$description", "homie/car/engine/speed/set"],
)  # fmt: skip
def test_topics_without_data_are_left_out(topic):
    assert left_out(topic, b"\x1b[0;36m[D][sensor:094]: 21.5")


@pytest.mark.parametrize(
    "topic",
    [
        "z2m/hall",
        "z2m/sunset",
        "city/bridge/strain",
        "tele/plug/LWT",
        "homeassistant/sensor/t/state",
        "plant/oven/set",
        "site/bridge/health",
        "a/b/c/config",
        "plant/debug",
        "application/1/device/ab/event/up",
        "homie/car/engine/speed",
        "homie/car/$stats/battery",
        "homie/car/$state",
        "plant/press/command",
        "shellyplus1-a8/events/rpc",
    ],
)
def test_data_topics_are_kept(topic):
    assert left_out(topic, b"21.5") is None


@pytest.mark.parametrize(
    ("topic", "payload", "meaning"),
    [
        ("z2m/hall/availability", b'{"state":"offline"}', ("z2m/hall", False)),
        ("tele/plug/LWT", b"Online", ("tele/plug", True)),
        ("node/status", b"offline", ("node", False)),
        ("shellies/plug/online", b"false", ("shellies/plug", False)),
        ("plant/press/status", b"jammed", None),
        ("plant/press/status", b'{"state":"offline","oil":3}', None),
        ("homie/car/$state", b"lost", ("homie/car", False)),
        ("homie/car/$state", b"sleeping", ("homie/car", True)),
        ("homie/car/$state", b"alert", None),
        ("devices/car/$online", b"false", ("devices/car", False)),
        ("plant/press/mode", b"offline", None),
    ],
)
def test_availability_belongs_to_its_device(topic, payload, meaning):
    assert availability(topic, payload) == meaning
