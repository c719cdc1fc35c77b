"""Bounded runs against a real relay process on loopback. See `python -m bench.stress --help`."""
