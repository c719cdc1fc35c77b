"""Run by the bundled Python: imports every module of the relay and all that they import, lazily or not."""

import ast
import ctypes
import importlib
import ssl
import sys
import zipfile
from pathlib import Path


def imports(node):
    """Of a choice by Python's version, only the branch that this Python takes."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield ast.unparse(node)
    children = ast.iter_child_nodes(node)
    if isinstance(node, ast.If) and ast.unparse(node.test).startswith("sys.version_info"):
        children = node.body if eval(ast.unparse(node.test)) else node.orelse
    for child in children:
        yield from imports(child)


root = Path(sys.prefix)
sys.path.insert(0, str(root / "relay.pyz"))
with zipfile.ZipFile(root / "relay.pyz") as archive:
    for name in archive.namelist():
        if name.endswith(".py") and not name.endswith("__main__.py"):
            importlib.import_module(name.removesuffix(".py").removesuffix("/__init__").replace("/", "."))
            for statement in imports(ast.parse(archive.read(name))):
                if "_typeshed" not in statement:
                    exec(statement, {})
for library in root.rglob("*.so"):
    ctypes.CDLL(library)
assert ssl.create_default_context().cert_store_stats()["x509_ca"] > 100
sys.stdout.write(
    "\n".join({line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()})
)
