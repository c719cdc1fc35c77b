"""Proof of what each agent was shown."""
