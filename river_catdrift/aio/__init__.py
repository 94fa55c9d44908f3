"""The processor: an asyncio actor that feeds models from iterators or MQTT."""

from .mqtt.broker import Broker, BrokerError
from .mqtt.publish import Publish
from .mqtt.source import MQTT
from .processor import Processor
from .runtime.work import KeyState
from .sinks.sink import JSONLines, Refused, Sink, as_json
from .views import StoredModels

__all__ = [
    "MQTT",
    "Broker",
    "BrokerError",
    "JSONLines",
    "KeyState",
    "Processor",
    "Publish",
    "Refused",
    "Sink",
    "StoredModels",
    "as_json",
]
