"""Certificates by ACME. Imported only when that is on, since `cryptography` is slow to load."""
