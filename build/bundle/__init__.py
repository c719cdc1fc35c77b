"""Builds the executable and the image. `build/dist.py` is the command."""
