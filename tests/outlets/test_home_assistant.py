import asyncio
import json
import re

import jinja2

from river_catdrift import aio, cluster, outlets
from river_catdrift.aio.remote import leave_command
from river_catdrift.aio.runtime.commands import Command


def entities(heard):
    """What Home Assistant would make of the messages: by device and entity, the value and the attributes."""
    latest, found = dict(heard), {}
    for topic, text in latest.items():
        if topic.endswith("/config") and text:
            assert re.fullmatch(r"homeassistant/(binary_)?sensor/catdrift/[a-zA-Z0-9_-]+/config", topic)
            config = json.loads(text)
            if state := latest.get(config["state_topic"]):
                value, attributes = (
                    jinja2.Template(config.get(name, "{}")).render(value_json=json.loads(state))
                    for name in ("value_template", "json_attributes_template")
                )
                value = value if latest.get(config["availability_topic"]) == "online" else "unavailable"
                found[config["device"]["name"], config["name"]] = value, json.loads(attributes)
    return found


def value(heard, device, entity):
    return entities(heard).get((device, entity), [None])[0]


async def test_a_key_is_a_device_with_a_state_a_problem_and_a_last_change(house, broker, listen, until):
    heard, keys = listen(broker, "#"), ["z/a b", "z/a_b", "z/hidden"]
    sink = outlets.HomeAssistant(
        broker.url, timezone="UTC", names={"z/a b": "Sink"}, shown={"+/hidden": False}
    )
    async with house(sink) as home:
        await home.send(keys, 300)
        await home.processor.name("z/a b", 0, "Dry")
        await until(lambda: value(heard, "Sink", "State") == "Dry" and len(entities(heard)) == 6)
        assert (value(heard, "Sink", "Problem"), value(heard, "Sink", "Last change")) == ("OFF", "None")

        await home.send(keys, leak=True)
        await until(lambda: value(heard, "Sink", "Problem") == value(heard, "z/a_b", "Problem") == "ON")
        assert entities(heard)["Sink", "Problem"][1]["explanation"].startswith(
            "leak=True appeared at 12:00 UTC"
        )
        assert value(heard, "Sink", "Last change") == "2026-07-01T12:00:00+00:00"
        await home.processor.accept("z/a_b", 1)
        await until(lambda: value(heard, "z/a_b", "Problem") == "OFF")
        await home.send(keys, 700, leak=True)  # the new normal, which no event tells
        await until(lambda: value(heard, "Sink", "Problem") == "OFF")

        await home.send(keys[1:], 10, leak=True)
        await until(lambda: entities(heard)["Sink", "Problem"][1]["silent"])
        await home.processor.forget("z/a b")
        await until(lambda: {device for device, _ in entities(heard)} == {"z/a_b"})
    await until(lambda: value(heard, "z/a_b", "State") == "unavailable")


async def test_it_announces_again_after_any_restart(house, start_broker, listen, until, tmp_path):
    broker, state = start_broker(), tmp_path / "state"
    async with house(outlets.HomeAssistant(broker.url), state=state) as home:
        await home.send(["a", "b", "gone"], 300)
        await home.send(["a"], leak=True)
    await asyncio.to_thread(leave_command, state, Command.forget("gone"))

    heard = listen(broker, "#")
    await until(lambda: len(entities(heard)) == 9)
    async with house(outlets.HomeAssistant(broker.url), state=state):
        await until(lambda: value(heard, "a", "Problem") == "ON" and len(entities(heard)) == 6)
        broker.stop()
        broker.start()  # without persistence
        heard = listen(broker, "#")
        await until(lambda: len(entities(heard)) == 6 and value(heard, "a", "Problem") == "ON")

        heard[:] = [message for message in heard if message[0].endswith("/status")]
        broker.publish([("homeassistant/status", "online")])
        await until(lambda: len(entities(heard)) == 6)


async def test_its_own_messages_are_not_learned(broker, until):
    source = aio.MQTT(broker.url, "#")
    async with aio.Processor(
        cluster.KModes(2), key="topic", sinks=[outlets.HomeAssistant(broker.url)]
    ) as processor:

        async def publish():
            await source.subscribed.wait()
            broker.publish([("lamp", '{"on": true}')])
            await until(lambda: processor.left_out.total() >= 4)
            processor.stop()

        publishing = asyncio.create_task(publish())
        assert [event async for event in processor.run(source)] == []
        await publishing
        assert processor.keys() == ["lamp"]
