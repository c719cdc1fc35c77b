"""Tables: `ruled` and `aligned` find them, and `cells` builds them from `columns` and `rows`."""
