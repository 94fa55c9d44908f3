"""The commands, and how their failures reach the user."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import click

from .. import __version__
from . import corrections, models, options
from .config import KeySettings
from .outlets import Outlets
from .paths import check_outputs
from .process import fewer_collections
from .text import printable

_BROKER_SCHEMES = ("mqtt", "mqtts", "ws", "wss")
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # what a shell reports for these signals


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(_INTERRUPTED)
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            if isinstance(error, BrokenPipeError):
                # Python would complain as it flushed the output on exit.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                sys.exit(_PIPE_CLOSED)
            raise error from error.__cause__


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, message="catdrift %(version)s")
def app() -> None:
    """Find the states of a data stream, when they change, and what changed.

    \b
    catdrift demo
    catdrift run events.csv --report report.html
    catdrift run mqtt://localhost:1883 --topic 'zigbee2mqtt/#' --state ./state --http 8080

    On a terminal the output is for people. Piped, it is JSON Lines.
    """


@app.command()
@click.option("--report", metavar="OUT.html", type=options.OUT_FILE, help="Also write a report with charts.")
@click.option("--http", metavar="[HOST:]PORT", default="0", help="For the live page. Default: a free port.")
@click.option(
    "--seconds",
    metavar="N",
    type=click.FloatRange(0, 3600),
    default=30,
    help="How long the eventful day takes. Default: 30.",
)
@click.option(
    "--stay/--no-stay",
    default=None,
    help="Keep the page up until Ctrl-C. Default: if a browser was opened on it.",
)
def demo(report: Path | None, **more: Any) -> None:
    """Watch a small home in fast time: a fridge warms, a leak sensor trips and a device dies."""
    check_outputs(None, report=report)
    from . import demo as story

    story.demo(report=report, **more)


@app.command(
    cls=options.Grouped,
    params=[click.Argument(["source"]), *(option for group in options.GROUPS.values() for option in group)],
    short_help="Cluster a file, standard input or an MQTT feed, and report its drifts.",
)
def run(
    source: str, model: str, settings: Sequence[str], seed: int | None, keys: KeySettings, **given: Any
) -> None:
    """Cluster a stream, and report its drifts.

    SOURCE is a CSV, TSV, JSON, Parquet or Excel file, a log or a recorded feed; - for standard input; or a
    broker, as mqtt://HOST:PORT (also mqtts://, ws:// and wss://).

    \b
    catdrift run events.csv --ignore id --labels labelled.csv --report report.html
    catdrift run mushroom.csv.gz --target class --model mddl --set n_clusters=2
    catdrift run history.csv --pivot entity_id state --timezone Europe/Berlin
    tail -f app.jsonl | catdrift run - --key host | jq 'select(.type == "drift")'
    catdrift run mqtt://localhost:1883 --topic 'zigbee2mqtt/#' --state ./state --publish catdrift
    catdrift run --config catdrift.toml
    """
    if given["workers"] and given["scheduler"]:
        raise click.UsageError("Give --workers to start a cluster or --scheduler to join one, not both.")
    if len(given["time"]) > 2:
        raise click.UsageError("Give --time one column, or one of dates and one of clock times.")
    if given["one_model"] and (given["key"] or given["workers"] or given["scheduler"]):
        raise ValueError("--one-model goes with neither --key nor workers, which share out the keys.")
    scheme = re.match(r"(\w+)://", source)
    if not scheme:
        options.drop(
            options.MQTT + options.OUTLETS,
            given,
            "is for a broker, such as mqtt://localhost:1883, not for a file",
        )
        if given["state"] is not None and options.is_typed("source") and not options.is_typed("state"):
            # The config's folder belongs to the config's source, and what is learned can't be taken back.
            note = f"This is a trial, so {given['state']} stays as it is. To learn into it, pass --state."
            click.echo(printable(note), err=True)
            given["state"] = None
        check_outputs(source, labels=given["labels"], report=given["report"])
        from .run_file import run_file

        start: Callable[..., None] = run_file
    elif scheme[1].lower() in _BROKER_SCHEMES:
        options.drop(options.FILES, given, "is for files, not for a broker")
        if not given["topics"]:
            raise click.UsageError("Name what to subscribe to, such as --topic 'zigbee2mqtt/#'.")
        check_outputs(None, report=given["report"], recording=given["record"])
        given["outlets"] = Outlets.taken_from(given, keys)
        from .service import run_mqtt

        start = run_mqtt
    else:
        raise click.UsageError(
            f"Can't read from {scheme[0]}. A broker starts with mqtt://, mqtts://, ws:// or wss://. "
            "Pipe a download into 'catdrift run -'."
        )
    built = models.build(model, settings, seed)
    if given["report"] is not None:
        from ..report import Report

        Report(built).html()  # a missing extra is better found now than after the run
    with fewer_collections():
        start(source, built, per_key=keys.learning, **given)


@app.command()
@click.argument("folder", metavar="DIR", type=options.FOLDER)
@click.option("--key", metavar="KEY", help="Show this key alone, in full.")
def status(folder: Path, key: str | None) -> None:
    """Show the counts, clusters and recent drifts in a --state folder.

    This also works while the service runs.
    """
    from . import service

    service.status(folder, key=key)


@app.command()
@click.argument("folder", metavar="DIR", type=options.FOLDER)
@click.argument("out", metavar="OUT.html", type=options.OUT_FILE)
def report(folder: Path, out: Path) -> None:
    """Write the models in a --state folder as a page of charts.

    The page is one file that works offline. This also works while the service runs.
    """
    if out.exists() and out.resolve().parent == folder.resolve() and out.suffix not in (".html", ".htm"):
        raise ValueError(f"{out} may be part of the state. Give the report a name that ends in .html.")
    check_outputs(None, report=out)
    from .. import aio
    from .output import Output

    with aio.StoredModels(folder) as stored, Output() as output:
        output.save_report(stored, out, title=folder.resolve().name, timezone=stored.timezone)


for command in corrections.COMMANDS:
    app.add_command(command)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command. A mistake of the user's, or of their system, is one line on standard error."""
    # The models' matrices are so small that threads only get in each other's way.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        sys.exit(app.main(arguments, "catdrift", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.UsageError as error:
        hint = f" See '{error.ctx.command_path} --help'." if error.ctx else ""
        _fail(error.format_message() + hint, error.exit_code)
    except click.Abort:
        sys.exit(_INTERRUPTED)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename and error.strerror else str(error), 1)
    except (ValueError, ModuleNotFoundError) as error:
        _fail(str(error), 1)


def _fail(message: str, status: int) -> NoReturn:
    with contextlib.suppress(OSError):
        click.echo(f"catdrift: {printable(' '.join(message.splitlines()))}", err=True)
    sys.exit(status)
