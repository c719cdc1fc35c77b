"""Searching through SearXNG."""
