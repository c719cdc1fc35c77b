"""The audit chain: one signed JSON line for each call, each holding the hash of the line before."""
