"""Fills the offline index from sites and folders. Only the operator's command comes here."""
