"""Imported by the server that `forked.py` forks, for what that loads."""

from river_catdrift import cluster, outlets, report  # noqa: F401
from river_catdrift.aio.runtime.adapter import warm_up
from river_catdrift.cli import run_file, service  # noqa: F401

warm_up(cluster.CatStream())
warm_up(cluster.MDDL())
