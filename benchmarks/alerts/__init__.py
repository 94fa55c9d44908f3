"""How well changes and faults are told, with default arguments. Run it as `python -m benchmarks.alerts`."""
