"""From a URL to a page. Start at `reader`; `access` decides what may be read, and `plan` from where."""
