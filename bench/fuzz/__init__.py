"""Fuzz targets for the parsers that the relay has of its own. See `python -m bench.fuzz --help`."""
