"""What a PDF shows but has no text for: `pictures` draws its pages."""
