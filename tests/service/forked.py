"""The command in a real process that starts at once: a fork of a server that has loaded the compiled code."""

import importlib
import multiprocessing
import os
import resource
import time
from unittest.mock import patch

from river_catdrift.cli import main

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.service.warm"])


def _run(arguments, outputs, environment, largest_file, constants):
    for name, value in constants.items():
        module, _, constant = name.rpartition(".")
        patch.object(importlib.import_module(f"river_catdrift.{module}"), constant, value).start()
    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY), number)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    main(arguments)


class Forked:
    """What the tests use of `subprocess.Popen`. `constants` shortens the package's waits."""

    def __init__(self, arguments, out, err, env=os.environ, largest_file=None, constants=None):
        setting = (out, err), dict(env), largest_file, constants or {}
        self._process = _context.Process(target=_run, args=(arguments, *setting))
        self._process.start()
        self.kill, self.terminate = self._process.kill, self._process.terminate

    def poll(self):
        return self._process.exitcode

    def send_signal(self, number):
        os.kill(self._process.pid, number)

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.poll() is not None, f"still running after {timeout} seconds"
        return self.poll()
