"""From a URL to a page: the cache, and the sources behind it."""
