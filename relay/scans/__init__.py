"""What a PDF shows but has no text for: `pictures` draws its pages, and `ocr` reads them.

`tesseract` reads one page, and `transcript` decides where in the document's text that page goes.
"""
