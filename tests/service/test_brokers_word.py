"""Brokers with limits and quirks, and outputs that stall: nothing is lost, and the real cause is named."""

import asyncio
import contextlib
import json
import logging
import signal
import socket
import ssl
import subprocess

import amqtt.broker
import paho.mqtt.client as paho
import paho.mqtt.publish as paho_publish
import pytest
from amqtt.plugins.authentication import AnonymousAuthPlugin

from benchmarks.mosquitto import wait_until
from benchmarks.service import CATDRIFT
from river_catdrift import aio, cluster
from river_catdrift.aio.mqtt.repeats import Repeats

BOTH = pytest.mark.parametrize("protocol", ["3.1.1", "5"])


def numbered(start, end, topic="plant/line"):
    return [(topic, json.dumps({"n": n})) for n in range(start, end)]


def recording(seen):
    return lambda topic, payload: seen.append(json.loads(payload)["n"]) or {"a": 1}


def source_of(broker, protocol="3.1.1", topics="plant/#", **options):
    return aio.MQTT(aio.Broker(broker.url, protocol=protocol), topics, **options)


def publisher(broker, client_id="", protocol=paho.MQTTv311):
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, client_id, protocol=protocol)
    client.connect("127.0.0.1", broker.port)
    client.loop(0.2)
    return client


@BOTH
async def test_an_event_that_is_too_large_is_set_aside(
    start_broker, serving, until, listen, tmp_path, protocol
):
    broker = start_broker("max_packet_size 1024")
    source, heard = source_of(broker, protocol), listen(broker, "out/events/#")
    async with serving(source, state=tmp_path / "s", sinks=[aio.Publish(source, "out")]) as (
        processor,
        events,
    ):
        broker.publish([("plant/a", "{" + "x" * 900), ("plant/a", "{small"), *numbered(0, 10)])
        await until(lambda: processor.rows == 10 and not processor.undelivered and "{small" in str(heard))
    (aside,) = [event for event in events if event.type == "undelivered"]
    assert "too large" in aside.reason and processor.rejected == 2


async def test_a_recovery_and_a_silence_are_published_and_the_state_follows(broker, serving, until, listen):
    source, heard = source_of(broker), listen(broker, "out/#")
    leak = [("plant/a", json.dumps({"leak": 300 <= n < 320})) for n in range(500)]
    async with serving(source, cluster.CatStream(), key="topic:auto", sinks=[aio.Publish(source, "out")]):
        for messages in (leak, [("plant/a/status", "offline")], [("plant/a/status", "online")]):
            n_heard = len(heard)
            broker.publish(messages)
            await until(lambda n=n_heard: any(t.endswith(("recovered", "silent")) for t, _ in heard[n:]))
    events = [json.loads(text) for topic, text in heard if topic.endswith(("drift", "recovered", "silent"))]
    assert [event["type"] for event in events] == ["drift", "recovered", "silent", "recovered"]
    assert events[0]["incident"] == events[1]["incident"] != events[2]["incident"] == events[3]["incident"]
    assert [json.loads(text)["silent"] for topic, text in heard if "/state/" in topic][-2:] == [True, False]


@BOTH
@pytest.mark.parametrize("setting", ["retain_available false", "max_keepalive 30"])
async def test_a_brokers_limits_are_kept_to(start_broker, serving, until, listen, caplog, protocol, setting):
    broker = start_broker(setting)
    source = source_of(broker, protocol)
    async with serving(source, sinks=[aio.Publish(source, "out")], labels=True) as (processor, _):
        client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.connect("127.0.0.1", broker.port, 10)
        client.publish("plant/a", "{}")
        await until(lambda: processor.rows == 1 and not processor.undelivered)
    assert ("retains no messages" in caplog.text) == ("retain" in setting) and "Lost" not in caplog.text


@pytest.mark.parametrize("setting", ["clientid_prefixes ok-", "use_username_as_clientid true"])
async def test_publishing_shares_the_sources_connection(start_broker, serving, until, caplog, setting):
    broker = start_broker(setting)
    source = aio.MQTT(aio.Broker(broker.url, username="ada"), "plant/#", client_id="ok-1")
    async with serving(source, sinks=[aio.Publish(source, "out")], labels=True) as (processor, _):
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, "ok-2")
        client.username_pw_set("bob")
        client.connect("127.0.0.1", broker.port)
        client.publish("plant/a", "{}")
        await until(lambda: processor.rows == 1 and not processor.undelivered)
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


async def test_a_refused_client_id_is_named(start_broker, run):
    with pytest.raises(aio.BrokerError, match="'mine'"):
        await run(cluster.KModes(1), source_of(start_broker("clientid_prefixes ok-"), client_id="mine"))


@BOTH
async def test_filters_that_overlap_give_each_message_once(broker, serving, until, protocol):
    seen, topics = [], ["tele/plug/SENSOR", "tele/plug/STATE", "tele/lamp/SENSOR", "tele/lamp/STATE"]
    async with serving(
        source_of(broker, protocol, ["tele/+/SENSOR", "tele/plug/#"]), decoder=recording(seen)
    ):
        broker.publish([(topics[n % 4], json.dumps({"n": n})) for n in range(9)])
        await until(lambda: 8 in seen)
    assert seen == [0, 1, 2, 4, 5, 6, 8]


async def test_the_old_filters_of_a_named_session_deliver_nothing(broker, serving, until):
    async with serving(source_of(broker, topics="old/#", client_id="mine")):
        pass
    async with serving(source_of(broker, topics="new/#", client_id="mine"), key="topic") as (processor, _):
        broker.publish([("old/a", "1"), ("new/a", "1")])
        await until(lambda: processor.rows)
    assert processor.keys() == ["new/a"] and sum(processor.left_out.values()) == 1


async def test_a_lost_session_is_told(start_broker, serving, tmp_path, caplog):
    broker = start_broker()
    for has_restarted in (False, False, True):
        if has_restarted:
            broker.stop()
            broker.start()
        async with serving(source_of(broker), state=tmp_path / "s"):
            assert ("lost our session" in caplog.text) == has_restarted


@BOTH
async def test_a_stolen_session_is_told(broker, serving, until, caplog, protocol):
    source = source_of(broker, protocol, client_id="mine")
    async with serving(source):
        while "over" not in caplog.text:
            generation = source.connection.generation
            publisher(broker, "mine")
            await until(lambda generation=generation: source.connection.generation > generation)
            await until(lambda: "over" in caplog.text or source.connection.is_up)
    assert "taken over" in caplog.text or "took over" in caplog.text


@contextlib.asynccontextmanager
async def mock_broker(after_subscribing, protocol):
    """Mosquitto lets no malformed packet through. This gives its URL, and the bytes that it then gets."""

    async def serve(reader, writer):
        no_properties = b"\0" * (protocol == "5")
        await reader.read(1000)
        writer.write(bytes([0x20, 2 + len(no_properties), 0, 0]) + no_properties)
        answer = (await reader.read(1000))[2:4] + no_properties + b"\x01"
        writer.write(bytes([0x90, len(answer)]) + answer + after_subscribing)
        await reader.read()
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield aio.MQTT(aio.Broker(url, protocol=protocol), "#")


def packet(topic, properties):
    body = len(topic).to_bytes(2) + topic + b"\0\1" + properties + b'{"a": 1}'
    return bytes([0x32, len(body)]) + body


@pytest.mark.parametrize(
    ("protocol", "odd"),
    [("3.1.1", packet(b"caf\xe9", b"")), ("5", packet(b"t", b"\x09\x26\0\1k\0\3" + "\ufeff".encode()))],
    ids=["topic", "property"],
)
async def test_a_packet_that_paho_cannot_read_is_learned(serving, until, protocol, odd):
    async with mock_broker(odd, protocol) as source, serving(source) as (processor, _):
        await until(lambda: processor.rows == 1)


@BOTH
async def test_messages_that_come_in_one_piece_are_all_read(serving, until, protocol):
    many = packet(b"t", b"\0" * (protocol == "5")) * 5000  # more than one read takes
    async with mock_broker(many, protocol) as source, serving(source) as (processor, _):
        await until(lambda: processor.rows == 5000)


async def test_a_dead_thread_ends_the_run(broker, run):
    source = source_of(broker)
    source.connection.on_connect.append(lambda _: 1 / (source.connection.generation - 1))
    running = asyncio.create_task(run(cluster.KModes(1), source))
    await source.subscribed.wait()
    broker.stop()
    broker.start()
    with pytest.raises(aio.BrokerError, match="ZeroDivisionError"):
        await asyncio.wait_for(running, 30)


@contextlib.asynccontextmanager
async def amqtt_broker():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    broker = amqtt.broker.Broker(
        {
            "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}},
            "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
        }
    )
    await broker.start()
    try:
        yield port
    finally:
        await broker.shutdown()


async def test_the_backlog_of_amqtt_is_learned(serving, until, tmp_path, monkeypatch):
    class Known(AnonymousAuthPlugin):  # amqtt keeps no backlog for an anonymous client
        async def authenticate(self, *, session):
            return True

    monkeypatch.setattr("amqtt.plugins.authentication.AnonymousAuthPlugin", Known)
    async with amqtt_broker() as port:
        url, seen = f"mqtt://127.0.0.1:{port}", []
        options = {"state": tmp_path, "decoder": recording(seen)}
        login = aio.Broker(url, username="ada", password="-")
        async with serving(aio.MQTT(login, "plant/#"), **options):
            pass
        sent = [(topic, payload, 1, False) for topic, payload in numbered(0, 5)]
        await asyncio.to_thread(paho_publish.multiple, sent, "127.0.0.1", port)
        async with serving(aio.MQTT(login, "plant/#"), **options):
            await until(lambda: len(seen) == 5, 10)


async def test_messages_at_qos_0_outlast_a_caller_that_stalls(broker):
    seen, source = [], source_of(broker)
    async with aio.Processor(
        cluster.KModes(1), decoder=recording(seen), labels=True, mailbox_size=5
    ) as processor:
        asyncio.get_running_loop().call_later(0, asyncio.ensure_future, _publish_when(source, broker))
        async for event in processor.run(source):
            if event.row == 0:
                await asyncio.to_thread(_publish_at_qos_0, broker, 1, 500)
                # The connection still answers, though its mailbox is full.
                await asyncio.to_thread(source.connection.client.publish("ping", qos=1).wait_for_publish, 20)
            if event.row == 499:
                processor.stop()
    assert seen == list(range(500))


async def _publish_when(source, broker):
    await source.subscribed.wait()
    broker.publish(numbered(0, 1))


def _publish_at_qos_0(broker, start, end):
    client = publisher(broker)
    for message in numbered(start, end):
        client.publish(*message)
    client.disconnect()


async def test_a_stuck_sink_holds_up_neither_learning_nor_the_other_sinks(broker, serving, until):
    released, slow, quick = asyncio.Event(), [], []

    async def stuck(event):
        await released.wait()
        slow.append(event)

    async with serving(source_of(broker), sinks=[stuck, quick.append], labels=True) as (_, events):
        for n in range(3):
            broker.publish(numbered(n, n + 1))
            await until(lambda n=n: len(quick) == len(events) == n + 1)
        released.set()
    assert slow == quick


async def test_the_status_is_offline_while_a_sink_halts_the_service(
    broker, serving, until, listen, monkeypatch
):
    monkeypatch.setattr("river_catdrift.aio.sinks.delivery.MAX_BACKLOG", 0)
    monkeypatch.setattr("river_catdrift.aio.sinks.delivery._STUCK_SECONDS", 0.1)
    source, heard, released = source_of(broker), listen(broker, "out/status"), asyncio.Event()
    async with serving(source, sinks=[lambda _: released.wait(), aio.Publish(source, "out")], labels=True):
        broker.publish(numbered(0, 1))
        await until(lambda: [text for _, text in heard] == ["online", "offline"])
        released.set()
        await until(lambda: len(heard) == 3)


def test_sigterm_ends_a_service_whose_output_nobody_reads(broker, tmp_path):
    def counts():
        with aio.StoredModels(tmp_path / "s") as stored:
            return stored.progress.rejected, stored.progress.rows

    line = [*CATDRIFT, "run", broker.url, "--topic", "#", "--state", tmp_path / "s", "--model", "kmodes"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as service:
        try:
            assert "Subscribed" in service.stderr.readline()
            broker.publish([("t", "{" + "x" * 900)] * 300 + numbered(0, 10))
            wait_until(lambda: counts() == (300, 10))
            service.send_signal(signal.SIGTERM)
            assert service.wait(30) == 0 and "Standard output didn't take" in service.stderr.read()
        finally:
            service.kill()


@pytest.mark.parametrize("in_flight", [1, 20])
def test_a_trickle_is_acknowledged_late_and_yet_learned_once(start_broker, catdrift, tmp_path, in_flight):
    def rows():
        with aio.StoredModels(tmp_path / "s") as stored:
            return stored.progress.rows, stored.progress.rejected

    broker = start_broker(f"max_inflight_messages {in_flight}")
    line = ["run", broker.url, "--topic", "#", "--state", tmp_path / "s", "--model", "mddl"]
    sooner = {"aio.processor._SYNC_SECONDS": 1.2} if in_flight == 1 else {}  # the broker waits for that
    service = catdrift(*line, constants=sooner).subscribed()
    for n in range(1, 4):
        broker.publish([("t", '{"a": 1}')])
        wait_until(lambda n=n: rows() == (n, 0))
    service.end(signal.SIGKILL)
    catdrift(*line).subscribed()
    broker.publish([("t", "{end")])
    assert wait_until(lambda: rows()[1] and rows()) == (3, 1)


def test_a_private_authority_is_not_held_to_the_strict_rules_of_python_3_13(monkeypatch):
    def strict(**_):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    flags = [aio.Broker("mqtts://127.0.0.1", ca_file=ca).tls.verify_flags for ca in (None, "ca.crt")]
    assert [bool(each & ssl.VERIFY_X509_STRICT) for each in flags] == [True, False]


def test_state_topics_fit_the_tightest_broker():
    sink = aio.Publish("mqtt://127.0.0.1", "site/catdrift")
    topics = [sink.state_topic(key) for key in ("a/b", "a/b/c/d/e/f", "é" * 500, "é" * 499)]
    assert topics[0] == "site/catdrift/state/a/b" and len(set(topics)) == 4
    assert all(len(topic.encode()) <= 256 and topic.count("/") <= 7 for topic in topics)


@pytest.mark.parametrize(
    ("ids", "is_repeat"), [([1, 2, 3], True), ([1, 2, 1], False)], ids=["rising", "reused"]
)
def test_an_acknowledged_packet_id_marks_a_repeat_only_if_the_broker_never_reuses_one(ids, is_repeat):
    repeats = Repeats(())
    for packet_id in ids:
        assert not repeats.is_repeat(packet_id, "door", b"open", False)
        repeats.acknowledged(packet_id)
    repeats.connection_lost()
    assert repeats.is_repeat(2, "door", b"open", True) == is_repeat
