"""Imports the SDK without building its hundreds of pydantic models, of which we use a few."""

import importlib

from pydantic import BaseModel


def import_protocol() -> None:
    # Each is built on first use instead. A model copies this setting as it is defined, so later ones lack it.
    BaseModel.model_config["defer_build"] = True
    try:
        importlib.import_module("relay.server.protocol")
    finally:
        del BaseModel.model_config["defer_build"]
