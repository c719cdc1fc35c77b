"""The two ways out: a guarded client for callers' URLs, a plain one for the operator's services."""
