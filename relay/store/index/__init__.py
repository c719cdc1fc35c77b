"""The offline index: one SQLite file that is replaced whole, and never changed where it stands."""
