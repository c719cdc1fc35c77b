"""What a file's extension suggests. Only a hint, to save work: its bytes decide how a document is read."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


WEB_PAGES = _set("htm html xhtml")
DOCUMENTS = _set("pdf doc docx xls xlsx ppt pptx odt ods odp rtf epub csv tsv md txt json xml yml yaml toml")
IMAGES = _set("png jpg jpeg gif webp avif heic bmp tif tiff ico svg")
MEDIA = _set("woff woff2 otf ttf mp3 mp4 m4a wav flac ogg webm mov mkv avi")
PROGRAMS = _set("exe jar")

NOT_WEB_PAGES = DOCUMENTS | IMAGES
"""A browser adds nothing to these."""
NOT_CRAWLED = (
    IMAGES
    | MEDIA
    | PROGRAMS
    | _set("css js mjs map zip gz tgz bz2 xz zst 7z tar msi dmg deb rpm apk iso whl")
)
NOT_INDEXED = IMAGES | MEDIA | PROGRAMS | _set("dll so dylib o pyc class")
"""In a folder. Its scripts are text that someone may look for, and an archive may be a document."""


def of(path: str) -> str:
    _, dot, extension = path.rpartition(".")
    return extension.lower() if dot else ""
