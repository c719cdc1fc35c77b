"""Run by the bundled Python: imports every module of the relay and all that they import, lazily or not."""

import ast
import ctypes
import importlib
import ssl
import sys
import zipfile
from pathlib import Path

root = Path(sys.prefix)
sys.path.insert(0, str(root / "relay.pyz"))
with zipfile.ZipFile(root / "relay.pyz") as archive:
    for name in archive.namelist():
        if name.endswith(".py") and not name.endswith("__main__.py"):
            importlib.import_module(name.removesuffix(".py").removesuffix("/__init__").replace("/", "."))
            for node in ast.walk(ast.parse(archive.read(name))):
                if isinstance(node, ast.Import | ast.ImportFrom) and "_typeshed" not in ast.unparse(node):
                    exec(ast.unparse(node), {})
for library in root.rglob("*.so"):
    ctypes.CDLL(library)
assert ssl.create_default_context().cert_store_stats()["x509_ca"] > 100
sys.stdout.write(
    "\n".join({line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()})
)
