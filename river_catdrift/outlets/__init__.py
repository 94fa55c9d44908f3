"""Sinks that bring a processor's alerts to where people are: notifications, Home Assistant and a web server."""

from .home_assistant import HomeAssistant
from .notify import Notify
from .web import Web

__all__ = ["HomeAssistant", "Notify", "Web"]
