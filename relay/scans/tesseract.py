"""Reads one page or image with the system's tesseract, locked down like a worker."""

import os
from functools import cached_property
from pathlib import Path

from relay.caller import Caller
from relay.errors import Unavailable, Unreadable
from relay.extract.picture_jobs import LayOutWords, OcrReading, PrepareScan, Scan
from relay.sandbox import lockdown
from relay.sandbox.pool import Pool
from relay.sandbox.wire import Program
from relay.settings.reading import ExtractSettings

_SYSTEM_FILES = ("/etc/ld.so.cache", "/nix/store", "/home/linuxbrew/.linuxbrew")
_PREFIXES = ("/", "/usr", "/usr/local")
_IN_A_PREFIX = ("bin", "lib", "lib64", "share/tessdata", "share/tesseract", "share/tesseract-ocr")
_HOCR = ("-c", "tessedit_create_hocr=1")
# One threshold for a whole page can turn grey shading into ink. One for each place loses faint print.
_LOCAL_THRESHOLD = ("-c", "thresholding_method=2")
# Upside down is likelier than sideways, which `PrepareScan` would have noticed.
_OTHER_TURNS = (2, 1, 3)
_MIN_LETTERS = 20
_TEST_WORDS = "Checking this page"
_TEST_PAGE = (
    b"%%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj 2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj "
    b"3 0 obj<</Type/Page/MediaBox[0 0 200 60]/Contents 4 0 R>>endobj "
    b"4 0 obj<<>>stream\nBT/F 14 Tf 20 25 Td(%s)Tj ET\nendstream endobj trailer<</Root 1 0 R>>"
) % _TEST_WORDS.encode()


class OcrUnusable(Unavailable):
    """No page can be read until the operator acts."""

    def __init__(self, message: str) -> None:
        super().__init__("ocr", message)


class Tesseract:
    def __init__(self, settings: ExtractSettings, pool: Pool) -> None:
        self._settings = settings
        self._pool = pool
        self._languages = ""

    @cached_property
    def why_off(self) -> str:
        """Empty if OCR is on."""
        if self._settings.ocr == "off":
            return "EXTRACT_OCR is off"
        if not self._settings.ocr_program:
            return "install tesseract to read scans"
        # A program can open files, which a worker cannot. Only Landlock keeps it to its own.
        if self._settings.ocr == "auto" and lockdown.available() != lockdown.FULL:
            return "this host cannot lock tesseract down; set EXTRACT_OCR to its path to run it anyway"
        return ""

    async def read_page(self, pdf: bytes, number: int, caller: Caller) -> str:
        async def read(turns: int) -> OcrReading:
            scan = await self._pool.run(PrepareScan(body=pdf, page=number, turns=turns), caller)
            readings = [await self._read(scan, caller) if scan.image else OcrReading("", 0, 0)]
            if scan.shaded:
                readings.append(await self._read(scan, caller, *_LOCAL_THRESHOLD))
            return max(readings, key=lambda reading: reading.sure)

        best = await read(0)
        for turns in _OTHER_TURNS:
            if best.sure >= best.unsure or best.sure + best.unsure < _MIN_LETTERS:
                break
            best = max(best, await read(turns), key=lambda reading: reading.sure)
        return _unless_nonsense(best)

    async def read_image(self, image: bytes, caller: Caller) -> str:
        """No worker can decode an image, so turning it is left to tesseract."""
        return _unless_nonsense(await self._read(Scan(image), caller, "--psm", "1"))

    async def diagnose(self) -> str:
        caller = Caller()
        version = await self._ask("--version", caller)
        scan = await self._pool.run(PrepareScan(body=_TEST_PAGE, page=1), caller)
        text = (await self._read(scan, caller)).text
        if "eng" in self._languages and _TEST_WORDS not in text:
            raise OcrUnusable("tesseract misread a test page. Reinstall it, or set EXTRACT_OCR=off.")
        return f"{' '.join(version.split()[:2])} read a test page in the sandbox, in {self._languages}"

    async def _read(self, scan: Scan, caller: Caller, *options: str) -> OcrReading:
        self._languages = self._languages or await self._find_languages(caller)
        options += ("--dpi", str(scan.dpi)) if scan.dpi else ()
        program = self._program("stdin", "stdout", "-l", self._languages, *options, *_HOCR)
        job = LayOutWords(
            hocr=await self._pool.run_program(program, scan.image, caller),
            dpi=scan.dpi,
            rules=scan.rules,
            max_chars=self._settings.max_chars,
            keep_invisible=self._settings.keep_invisible,
        )
        return await self._pool.run(job, caller)

    async def _find_languages(self, caller: Caller) -> str:
        """Left to itself, tesseract skips a language that it lacks, and misreads that text."""
        listed = (await self._ask("--list-langs", caller)).splitlines()[1:]
        installed = {name.lower(): name for name in listed if name != "osd"}
        wanted = self._settings.ocr_languages
        if missing := [name for name in wanted if name not in installed]:
            raise OcrUnusable(
                f"tesseract lacks {', '.join(missing)}; it has: {', '.join(installed) or 'no language'}. "
                "Install the language, set TESSDATA_PREFIX to its folder, or change EXTRACT_OCR_LANGUAGES."
            )
        return "+".join(installed[name] for name in wanted)

    async def _ask(self, option: str, caller: Caller) -> str:
        try:
            return (await self._pool.run_program(self._program(option), b"", caller)).decode(errors="replace")
        except Unreadable:
            raise OcrUnusable(
                "tesseract does not run in the sandbox. Check that EXTRACT_OCR names the program itself, "
                "not a launcher, or set it to off."
            ) from None

    def _program(self, *arguments: str) -> Program:
        path = Path(self._settings.ocr_program).resolve()
        # Several threads would take twice the processor time for the same page.
        environment = {"OMP_THREAD_LIMIT": "1"}
        files = [str(path), *_SYSTEM_FILES]
        files += [
            str(Path(prefix, name)) for prefix in (*_PREFIXES, path.parent.parent) for name in _IN_A_PREFIX
        ]
        if data := os.environ.get("TESSDATA_PREFIX"):
            environment["TESSDATA_PREFIX"] = data = str(Path(data).absolute())
            files.append(data)
        elif (beside := path.parent.parent / "share/tessdata").is_dir():
            environment["TESSDATA_PREFIX"] = str(beside)
        return Program((str(path), *arguments), environment, tuple(files))


def _unless_nonsense(reading: OcrReading) -> str:
    """What comes of a photograph, handwriting or another script must not pass for text."""
    return reading.text if 2 * reading.sure >= reading.unsure else ""
