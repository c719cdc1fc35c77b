"""Every target, by name."""

from bench.fuzz import content, evidence, requests

TARGETS = evidence.TARGETS | requests.TARGETS | content.TARGETS
