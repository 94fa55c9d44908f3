"""The source and the sink, against a real Mosquitto."""

import asyncio
import contextlib
import json
import socket
import subprocess

import aiomqtt
import pytest

from benchmarks.mosquitto import free_port
from river_catdrift import aio, cluster
from river_catdrift.evolution import Labelled, Rejected


def mddl():
    return cluster.MDDL(2, window_size=50, seed=1)


def numbered(start, end):
    return [("plant/line", json.dumps({"n": n})) for n in range(start, end)]


def recording(seen):
    return lambda topic, payload: seen.append(json.loads(payload)["n"]) or {"a": 1}


@pytest.mark.parametrize("protocol", ["3.1.1", "5"])
async def test_a_burst_larger_than_the_mailbox_is_learned_in_order(
    start_broker, until, tmp_path, protocol, serving
):
    broker, seen = start_broker("max_inflight_messages 0"), []
    source = aio.MQTT(aio.Broker(broker.url, protocol=protocol), ["plant/+", "plant/#", "+/line/x"])
    async with serving(source, decoder=recording(seen), mailbox_size=16, state=tmp_path / "s") as (
        processor,
        _,
    ):
        broker.publish(numbered(0, 2000))  # blocks the loop, so the messages pile up
        await until(lambda: processor.rows >= 2000)
    assert seen == list(range(2000))


@pytest.mark.parametrize("protocol", ["3.1.1", "5"])
async def test_stopping_in_mid_stream_neither_loses_nor_repeats(broker, until, tmp_path, protocol, serving):
    seen = []
    for enough in (0, 300, 900, 3000):
        source = aio.MQTT(aio.Broker(broker.url, protocol=protocol), "plant/#")
        async with serving(source, decoder=recording(seen), state=tmp_path / "s"):
            await until(lambda enough=enough: len(seen) >= enough)
        if not enough:
            broker.publish(numbered(0, 3000))
    assert seen == list(range(3000))


async def test_the_filters_of_an_earlier_run_are_dropped(broker, until, tmp_path, serving):
    async with serving(aio.MQTT(broker.url, "old/#"), state=tmp_path / "s", key="topic"):
        pass
    async with serving(aio.MQTT(broker.url, "new/#"), state=tmp_path / "s", key="topic") as (processor, _):
        broker.publish([("old/a", "1"), ("new/a", "1")])
        await until(lambda: processor.rows)
    assert processor.keys() == ["new/a"]


async def test_it_outlives_a_restart_of_the_broker(broker, until, listen, tmp_path, serving):
    seen, heard = [], listen(broker, "out/events/labelled")
    options = {"state": tmp_path / "s", "labels": True, "sinks": [aio.Publish(broker.url, "out")]}
    async with serving(aio.MQTT(broker.url, "plant/#"), decoder=recording(seen), **options) as (processor, _):
        broker.publish(numbered(0, 500))
        await until(lambda: seen)
        broker.stop()
        broker.start()
        broker.publish(numbered(500, 700))
        await until(lambda: set(seen) == set(range(700)))
    await until(lambda: {json.loads(text)["row"] for _, text in heard} == set(range(processor.rows)))


async def test_it_subscribes_again_when_the_broker_has_forgotten_it(start_broker, until, serving):
    broker = start_broker()
    source = aio.MQTT(broker.url, "plant/#")
    async with serving(source) as (processor, _):
        source.subscribed.clear()
        broker.stop()
        broker.start()
        await until(source.subscribed.is_set)
        broker.publish(numbered(0, 10))
        await until(lambda: processor.rows == 10)


@pytest.mark.parametrize("protocol", ["3.1.1", "5"])
async def test_a_cut_connection_loses_nothing(broker, until, tmp_path, protocol, serving):
    writers, seen = [], []

    async def pipe(reader, writer):
        with contextlib.suppress(OSError):
            while data := await reader.read(1000):
                writer.write(data)
                await writer.drain()
        writer.close()

    async def relay(reader, writer):
        broker_reader, broker_writer = await asyncio.open_connection("127.0.0.1", broker.port)
        writers.extend([writer, broker_writer])
        await asyncio.gather(pipe(reader, broker_writer), pipe(broker_reader, writer))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as proxy:
        source = aio.MQTT(
            aio.Broker(f"mqtt://127.0.0.1:{proxy.sockets[0].getsockname()[1]}", protocol=protocol), "plant/#"
        )
        async with serving(source, decoder=recording(seen), state=tmp_path / "s"):
            broker.publish(numbered(0, 3000))
            await until(lambda: len(seen) > 100)
            for writer in writers:
                writer.transport.abort()
            await until(lambda: len(set(seen)) == 3000)
    assert len(writers) == 4 and len(seen) <= 3000 + 20


async def test_payloads_of_every_kind(broker, until, caplog, serving):
    caplog.set_level("INFO")
    broker.publish([("home/door", "open"), ("z2m/old", '{"a": 1}')], retain=True)
    source = aio.MQTT(broker.url, ["#", "z2m/wanted/set"], exclude="private/#")
    model = cluster.KModes(1)
    async with serving(source, model, key="topic:auto", sinks=[aio.Publish(broker.url, "out")]) as (
        p,
        events,
    ):
        left_out = [("z2m/bridge/state", "online"), ("z2m/hall/set", "{}"), ("private", "1"), ("z2m/e", "")]
        bad = [("bad/1", b"\xff\x00"), ("bad/2", '{"a":'), ("bad/3", "[" * 5000), ("bad/4", b" " * 2_000_000)]
        good = [("z2m/hall", '{"update": {"state": "idle"}}'), ("z2m/wanted/set", '[{"a": 1}, {"a": 2}]')]
        broker.publish([*left_out, *bad, *good, ("home/temp", "21.5")])
        await until(lambda: p.rows == 4 and len(events) == 4)
    assert set(p.keys()) == {None, "z2m/hall", "z2m/wanted/set"} and (p.rows, p.rejected) == (4, 4)
    assert p.clusters()[0].representative == {"home/door": "open", "home/temp": 21.5}
    assert [(type(e), e.topic) for e in events] == [(Rejected, topic) for topic, _ in bad]
    assert events[1].sample == '{"a":'
    assert "bridge topics" in caplog.text and "our own events" in caplog.text


@pytest.mark.parametrize(
    ("key", "keys"),
    [("topic", {"a/x", "a/y", "b"}), ("topic:0", {"a", "b"}), ("topic:1", {"x", "y"}), ("id", {7})],
)
async def test_keys_from_topics_and_fields(run, key, keys):
    processor, _ = await run(mddl(), [(topic, {"id": 7}) for topic in ("a/x", "a/y", "b")], key=key)
    assert set(processor.keys()) == keys and processor.rejected == (key == "topic:1")


async def test_a_decoder_that_fails_rejects_one_message(run):
    def decoder(topic, payload):
        return None if payload == b"-" else [{"n": int(n)} for n in payload.split()]

    processor, events = await run(mddl(), [("t", "1 2"), ("t", "x"), ("t", "-"), ("t", "3")], decoder=decoder)
    assert processor.rows == 3 and [e.row for e in events] == [2] and "ValueError" in events[0].reason


async def test_events_labels_states_and_status_are_published(broker, until, listen, stream, serving):
    heard, rows = listen(broker, "out/#"), stream(400)
    options = {"key": "id", "labels": True, "sinks": [aio.Publish(broker.url, "out")]}
    async with serving(aio.MQTT(broker.url, "#"), **options) as (processor, events):
        broker.publish([("plant", json.dumps({"id": "a/#+\n", **row})) for row in rows])
        await until(lambda: processor.rows == 400)
    await until(lambda: heard[-1] == ("out/status", "offline"))
    assert heard[0] == ("out/status", "online") and processor.rows == 400
    published = [(topic, text) for topic, text in heard if topic.startswith("out/events/")]
    assert published == [(f"out/events/{event.type}", aio.as_json(event)) for event in events]
    retained = listen(broker, "out/state/#")
    await until(lambda: retained)
    state = json.loads(retained[0][1])
    last = [event for event in events if isinstance(event, Labelled)][-1]
    assert retained[0][0] == "out/state/a/%23%2B%0A"
    assert (state["cluster"], state["drifts"], state["silent"]) == (last.cluster, processor.drifts, False)


async def test_a_users_own_aiomqtt_client(broker):
    async with aiomqtt.Client("127.0.0.1", broker.port) as client, aio.Processor(mddl(), labels=True) as p:
        await client.subscribe("plant/#", qos=1)
        broker.publish(numbered(0, 30))
        async for event in p.run(client):
            if event.row == 29:
                break
    assert p.rows == 30


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    for name, more in {
        "ca": "-addext keyUsage=keyCertSign",
        "broker": "-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1",
        "client": "-CA ca.crt -CAkey ca.key",
    }.items():
        line = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        line += f" -subj /CN={name} -keyout {name}.key -out {name}.crt {more}"
        subprocess.run(line.split(), cwd=folder, check=True, capture_output=True)
    return folder


def tls(folder):
    return [f"cafile {folder}/ca.crt", f"certfile {folder}/broker.crt", f"keyfile {folder}/broker.key"]


@pytest.mark.parametrize("scheme", ["mqtts", "ws", "wss"])
async def test_tls_and_websockets(start_broker, certificates, until, scheme, serving):
    port, secure = free_port(), scheme != "ws"
    settings = ["protocol websockets", "socket_domain ipv4"] * (scheme != "mqtts") + tls(
        certificates
    ) * secure
    broker = start_broker(f"listener {port} 127.0.0.1", *settings)
    address = aio.Broker(f"{scheme}://127.0.0.1:{port}", ca_file=certificates / "ca.crt" if secure else None)
    async with serving(aio.MQTT(address, "plant/#")) as (processor, _):
        broker.publish(numbered(0, 100))
        await until(lambda: processor.rows == 100)


async def test_certificates_are_verified_both_ways(start_broker, certificates, run, serving):
    broker = start_broker(*tls(certificates), "require_certificate true")
    url, trust = f"mqtts://127.0.0.1:{broker.port}", {"ca_file": certificates / "ca.crt"}
    with pytest.raises(aio.BrokerError, match="not trusted"):
        await run(mddl(), aio.MQTT(url, "#"))
    with pytest.raises(aio.BrokerError, match="client certificate"):
        await run(mddl(), aio.MQTT(aio.Broker(url, **trust), "#"))
    with pytest.raises(aio.BrokerError, match="TLS"):
        await run(mddl(), aio.MQTT(broker.url, "#"))
    own = {"cert_file": certificates / "client.crt", "key_file": certificates / "client.key"}
    source = aio.MQTT(aio.Broker(url, **trust, **own), "#")
    async with serving(source):
        assert source.subscribed.is_set()


@pytest.mark.parametrize("protocol", ["3.1.1", "5"])
async def test_passwords(start_broker, run, tmp_path, monkeypatch, caplog, protocol, serving):
    caplog.set_level("DEBUG")
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "users", "ada", "s3cret"], check=True)
    broker = start_broker(f"password_file {tmp_path}/users", "allow_anonymous false")
    login = {"username": "ada", "protocol": protocol}
    with pytest.raises(aio.BrokerError, match="password") as refusal:
        await run(mddl(), aio.MQTT(aio.Broker(broker.url, password="s3cret?", **login), "#"))
    (tmp_path / "password").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    addresses = [aio.Broker(broker.url, password_file=tmp_path / "password", **login)]
    addresses += [broker.url.replace("//", "//ada:s3cret@")]
    monkeypatch.setenv("CATDRIFT_MQTT_PASSWORD", "s3cret")
    for address in [*addresses, aio.Broker(broker.url, **login)]:
        source = aio.MQTT(address, "#")
        async with serving(source, state=tmp_path / "s"):
            assert source.subscribed.is_set()
    assert "s3cret" not in f"{refusal.value}{caplog.text}"
    assert b"s3cret" not in (tmp_path / "s" / "state.sqlite").read_bytes()


async def test_a_broker_that_is_not_there(run):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(aio.BrokerError, match="Is the broker running"):
            await run(mddl(), aio.MQTT(f"mqtt://127.0.0.1:{reserved.getsockname()[1]}", "#"))


async def test_a_refused_subscription(run):
    # Mosquitto's access lists accept any subscription and then deliver nothing, so this broker is a mock.
    async def refuse(reader, writer):
        await reader.read(1000)
        writer.write(b"\x20\x02\x00\x00")
        writer.write(b"\x90\x03" + (await reader.read(1000))[2:4] + b"\x80")
        await reader.read()
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
        with pytest.raises(aio.BrokerError, match="refused the subscription to 'secret/#'"):
            await run(mddl(), aio.MQTT(f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}", "secret/#"))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: aio.Broker("localhost:1883"), "looks like"),
        (lambda: aio.Broker("mqtt://ada:pass/word@127.0.0.1"), "looks like"),
        (lambda: aio.Broker("mqtt://127.0.0.1/sensors"), "no path"),
        (lambda: aio.Broker("mqtt://127.0.0.1", ca_file="ca.crt"), "mqtts://"),
        (lambda: aio.Broker("mqtts://127.0.0.1", ca_file="absent.crt"), "absent.crt"),
        (lambda: aio.MQTT("mqtt://127.0.0.1", "a/#/b"), "no topic filter"),
        (lambda: aio.MQTT("mqtt://127.0.0.1", []), "at least one"),
        (lambda: aio.Publish("mqtt://127.0.0.1", "out/#"), "can't publish"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
