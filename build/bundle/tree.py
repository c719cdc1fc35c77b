"""The tree that both the executable and the image carry."""

import io
import marshal
import os
import re
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from bundle import archives, elf
from bundle.archives import Files, Package
from bundle.inputs import BUILD, PYTHON, BuildError, Inputs

STDLIB = f"lib/python{PYTHON}"
SITE = f"{STDLIB}/site-packages"
_TAG = f"cpython-{PYTHON.replace('.', '')}"

# Tests, and what only a compiler or a type checker reads.
_NOT_RUN = re.compile(r"(^|/)(_?tests?|__pycache__)/|\.(pyi|pyx|pxd|pxi|c|cpp|h|hpp|a|o|pc|f90|exe)$")
# The parts of the standard library for windows, terminals, teaching and installing.
_NOT_SERVED = re.compile(
    r"(idlelib|tkinter|turtledemo|curses|ensurepip|venv|pydoc_data|site-packages|config-[^/]+)/|turtle\.py"
    r"|lib-dynload/(_tkinter|_curses|readline|_test|_ctypes_test|_?xx)"
)
# glibc opens this one by name when a thread exits.
_ALWAYS = ("libgcc_s.so.1",)

# PEP 552 bytecode that is never compared with its source, so no date is kept in it.
_COMPILE = """
import importlib.util, marshal, sys, warnings
warnings.simplefilter("ignore")
compiled = {}
for name, source in marshal.load(sys.stdin.buffer):
    header = importlib.util.MAGIC_NUMBER + b"\\1\\0\\0\\0" + importlib.util.source_hash(source)
    compiled[name] = header + marshal.dumps(compile(source, name, "exec", dont_inherit=True))
marshal.dump(compiled, sys.stdout.buffer, 2)
"""
# Fixed, since what a process has compiled before can change how it marshals a string.
_COMPILERS = 2


def is_program(path: str) -> bool:
    return path.startswith(("bin/", "libexec/"))


def write(files: Files, folder: Path) -> None:
    for name, data in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        if is_program(name):
            path.chmod(0o755)


def _interpreter(conda: list[Package]) -> tuple[Files, Package]:
    python = next(package for package in conda if package.source.pin.name == "python")
    files = {
        name: data
        for name, data in python.files.items()
        if name.startswith(f"{STDLIB}/")
        and not (_NOT_RUN.search(name) or _NOT_SERVED.match(name.removeprefix(f"{STDLIB}/")))
    }
    return files | {"libexec/python": python.files[f"bin/python{PYTHON}"]}, python


def _add_libraries(files: Files, conda: list[Package]) -> list[Package]:
    """Adds each library that something in `files` links to. Returns the packages that they came from."""
    offered = {
        PurePosixPath(name).name: (data, package)
        for package in conda
        for name, data in package.files.items()
        if elf.is_loadable(data) and not name.startswith(("bin/", STDLIB))
    }
    binaries = {name: data for name, data in files.items() if elf.is_loadable(data)}
    present = {PurePosixPath(name).name for name in binaries}
    wanted = [(library, name) for name, data in binaries.items() for library in elf.needed(data)]
    wanted += [(library, "glibc") for library in _ALWAYS]
    used = set()
    while wanted:
        library, user = wanted.pop()
        if library in present:
            continue
        if library not in offered:
            raise BuildError(f"{user} needs {library}, which no package in conda.lock provides")
        data, package = offered[library]
        files["libexec/relay" if library.startswith("ld-linux") else f"lib/{library}"] = data
        present.add(library)
        used.add(package.purl)
        wanted += [(name, library) for name in elf.needed(data)]
    return [package for package in conda if package.purl in used]


def _compile(sources: Files, conda: list[Package], folder: Path) -> Files:
    """By the pinned Python, whichever one runs the build."""
    files, _ = _interpreter(conda)
    _add_libraries(files, conda)
    write(files, folder)
    command = ["libexec/relay", "--inhibit-cache", "--library-path", "lib", "libexec/python"]

    def share(number: int) -> Files:
        given = marshal.dumps(sorted(sources.items())[number::_COMPILERS], 2)
        done = subprocess.check_output([*command, "-ISB", "-c", _COMPILE], input=given, cwd=folder, env={})
        compiled: Files = marshal.loads(done)
        return compiled

    with ThreadPoolExecutor() as pool:
        return {name: data for part in pool.map(share, range(_COMPILERS)) for name, data in part.items()}


def _application() -> Files:
    package = BUILD.parent / "relay"
    files = {
        name: path.read_bytes()
        for path in package.rglob("*")
        if path.is_file()
        and not re.search(r"/(__pycache__|\.)", name := str(path.relative_to(package.parent)))
    }
    return files | {"__main__.py": files["relay/__main__.py"]}


def _zipapp(files: Files) -> bytes:
    """Stored, not deflated: that is quicker to import, and does not depend on the host's zlib."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        folders = {f"{folder}/": b"" for name in files for folder in PurePosixPath(name).parents[:-1]}
        for name, data in sorted((files | folders).items()):
            member = zipfile.ZipInfo(name)
            member.create_system = 3
            member.external_attr = (0o40755 if name in folders else 0o100644) << 16
            archive.writestr(member, data)
    return buffer.getvalue()


def assemble(inputs: Inputs, architecture: str, work: Path) -> tuple[Files, list[Package]]:
    """The files, but for the launchers, and the packages that are among them."""
    conda = [archives.conda_package(source) for source in inputs.conda(architecture)]
    wheels = [archives.wheel(source) for source in inputs.wheels(architecture)]
    files, python = _interpreter(conda)
    for package in wheels:
        files |= {f"{SITE}/{name}": data for name, data in package.files.items() if not _NOT_RUN.search(name)}
    files[f"{SITE}/sitecustomize.py"] = (BUILD / "bundle/sitecustomize.py").read_bytes()
    libraries = _add_libraries(files, conda)
    files = {name: elf.stripped(data) if elf.is_loadable(data) else data for name, data in files.items()}

    if architecture != os.uname().machine:
        conda = [archives.conda_package(source) for source in inputs.conda(os.uname().machine)]
    application = _application()
    sources = {name: data for name, data in (files | application).items() if name.endswith(".py")}
    for name, code in _compile(sources, conda, work / "compiler").items():
        path = PurePosixPath(name)
        if name in application:
            application[f"{name}c"] = code
        else:
            files[f"{path.parent}/__pycache__/{path.stem}.{_TAG}.pyc"] = code
    files["relay.pyz"] = _zipapp(application)
    return files, [python, *libraries, *wheels]
