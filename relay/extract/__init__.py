"""Pure functions from hostile bytes to plain data. They run only in sandboxed workers.

Other packages import `jobs` and `sniff`, which load no parser.
"""
