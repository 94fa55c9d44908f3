"""The options of `catdrift run`, in the groups that its help shows."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from . import config
from .models import MODELS

FOLDER = click.Path(file_okay=False, path_type=Path)
OUT_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)
_IN_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _option(names: str, metavar: str | None, text: str, **more: Any) -> click.Option:
    """An option that takes a value, or a flag if it has no `metavar`."""
    return click.Option(names.split(), metavar=metavar, help=text, is_flag=metavar is None, **more)


SETTINGS = [
    _option(
        "--config keys",
        "FILE",
        "Read SOURCE and any of these options from a TOML file, which may also give keys their own settings.",
        type=_IN_FILE,
        is_eager=True,
        callback=config.load,
    ),
]
COLUMNS = [
    _option("--ignore", "COLUMN", "Leave a column out. Repeat for more.", multiple=True),
    _option(
        "--key", "COLUMN", "Keep one model per value of this column. For MQTT, also 'topic' or 'topic:LEVEL'."
    ),
    _option(
        "--time",
        "COLUMN",
        "Take the rows' times from this column. For a date and a clock time, give it twice. "
        "Default: a file's only column of time stamps.",
        multiple=True,
    ),
    _option("--time-format", "FORMAT", "dmy, mdy, seconds, excel, or a pattern such as '%d.%m.%Y %H.%M'."),
    _option(
        "--timezone", "ZONE", "Such as Europe/Berlin, for times without one and for output. Default: UTC."
    ),
]
MODEL = [
    _option(
        "--model",
        "NAME",
        "catstream (default: any data, nothing to tune), mddl or kmodes (categories), dcstream (numbers).",
        type=click.Choice(list(MODELS), case_sensitive=False),
        default="catstream",
    ),
    _option(
        "--set settings", "NAME=VALUE", "A model's argument, such as n_clusters=3. Repeatable.", multiple=True
    ),
    _option(
        "--seed", "N", "The same seed and rows give the same results. Default: 0.", type=click.IntRange(0)
    ),
    _option("--report", "OUT.html", "Write a report with charts when the run ends.", type=OUT_FILE),
    _option(
        "--state", "DIR", "Keep the models here, for a later run or a service to go on from.", type=FOLDER
    ),
    _option("--workers", "N", "Spread the keys over N local Dask workers.", type=click.IntRange(1)),
    _option("--scheduler", "ADDRESS", "Spread the keys over a running Dask cluster."),
]
FILES = [
    _option("--target", "COLUMN", "Hold a column out, and score the clusters against it."),
    _option("--labels", "OUT.csv", "Write the input's columns plus each row's cluster.", type=OUT_FILE),
    _option(
        "--pivot",
        "NAME_COLUMN VALUE_COLUMN",
        "Turn a row per report into rows of every name's latest value.",
        nargs=2,
    ),
    _option("--pattern", "REGEX", "For lines of text: its named groups are the columns."),
    _option("--separator", "CHAR", "Between cells. Default: whichever of , ; | and 'tab' fits."),
    _option(
        "--decimal", "CHAR", "The decimal mark. Default: whichever of . and , fits.", type=click.Choice(".,")
    ),
    _option("--header-line", "N", "The header's line, or 0 for none. Default: after any title.", type=int),
    _option("--encoding", "NAME", "Such as cp1252. Default: UTF-8."),
]
FEEDS = [
    _option("--exclude-topic exclude_topics", "FILTER", "Leave these topics out. Repeatable.", multiple=True),
    _option("--one-model", None, "One model for the whole feed. Default: one per JSON topic."),
    _option("--routine", None, "Also announce routine cycles, such as day and night."),
]
MQTT = [
    _option(
        "--topic topics", "FILTER", "Subscribe to this, such as 'zigbee2mqtt/#'. Repeatable.", multiple=True
    ),
    _option("--record", "FILE", "Add the messages to this file, which `run` can replay.", type=OUT_FILE),
    _option("--publish", "TOPIC", "Publish events and each key's state under this topic."),
    _option("--publish-labels", None, "Also publish each row's cluster."),
    _option(
        "--keys-in-memory",
        "N",
        "Keys whose models stay in memory. Default: as many as fit in 650 MB.",
        type=click.IntRange(1),
    ),
    _option("--qos", "0|1", "Quality of service. Default: 1.", type=click.IntRange(0, 1), default=1),
    _option(
        "--protocol",
        "3.1.1|5",
        "MQTT version. Default: 3.1.1.",
        type=click.Choice(["3.1.1", "5"]),
        default="3.1.1",
    ),
    _option(
        "--in-flight",
        "N",
        "Unacknowledged messages that an MQTT 5 broker may send. Default: 20.",
        type=click.IntRange(1, 65_535),
        default=20,
    ),
    _option("--client-id", "ID", "The name of the session on the broker."),
    _option("--username", "NAME", "Log in as this user."),
    _option("--password-file", "FILE", "Holds the password. Or set CATDRIFT_MQTT_PASSWORD.", type=_IN_FILE),
    _option("--ca-file", "FILE", "Trust this certificate authority for TLS.", type=_IN_FILE),
    _option("--cert-file", "FILE", "A client certificate for TLS.", type=_IN_FILE),
    _option("--key-file", "FILE", "The client certificate's private key.", type=_IN_FILE),
]
OUTLETS = [
    _option(
        "--notify",
        "URL",
        "Send alerts to a webhook, or by Apprise to ntfy, e-mail, Slack and more. Repeatable. "
        "Or set CATDRIFT_NOTIFY.",
        multiple=True,
    ),
    _option("--home-assistant", None, "Show each key as a device in Home Assistant."),
    _option(
        "--discovery-prefix", "TOPIC", "Home Assistant's. Default: homeassistant.", default="homeassistant"
    ),
    _option("--http", "[HOST:]PORT", "Serve the live report, /metrics and /health. Default host: 127.0.0.1."),
    _option("--http-host http_hosts", "NAME", "A further name that the server answers to.", multiple=True),
]
GROUPS = {
    "Settings": SETTINGS,
    "Columns": COLUMNS,
    "Model": MODEL,
    "For files": FILES,
    "For MQTT and its recordings": FEEDS,
    "For MQTT": MQTT,
    "Alerts of an MQTT feed": OUTLETS,
}


class Grouped(click.Command):
    """A command whose help lists its options under the headings of `GROUPS`."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, options in GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl([record for option in options if (record := option.get_help_record(ctx))])


def refuse(options: list[click.Option], why: str) -> None:
    """Refuse any of these on the command line. A config file may hold them, to serve a feed and its history."""
    for option in options:
        if is_typed(str(option.name)):
            raise click.UsageError(f"{option.opts[0]} {why}.")


def drop(options: list[click.Option], given: dict[str, Any], why: str) -> None:
    """Refuse and remove options that don't apply to this source."""
    refuse(options, why)
    for option in options:
        del given[str(option.name)]


def is_typed(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE
