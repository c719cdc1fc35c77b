"""A browser's snapshot of a page as a document. `seen` judges what shows, and `markup` writes it as HTML."""
