"""Pure decisions: which address and URL a caller may use."""
