"""Time each method through each interface, against its peer on the same rows in the same run.

Times are CPU times, with warm-up and refits, except over MQTT, which is timed by the clock and needs Mosquitto.
"""

from ..common import arguments
from . import command, feeds, growth, tables, targets, toolkit

SECTIONS = {
    "targets": targets.against_targets,
    "feeds": feeds.real_feeds,
    "sets": tables.five_sets,
    "interfaces": tables.interfaces,
    "shapes": tables.shapes,
    "command": command.against_scripts,
    "toolkit": toolkit.against_peers,
    "growth": growth.time_and_memory,
}

if __name__ == "__main__":
    options = arguments(__doc__, SECTIONS, 2_000_000)
    for name in options.only or SECTIONS:
        SECTIONS[name](options.data, 20_000 if options.quick else options.rows)
