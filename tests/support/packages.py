"""Made-up Python packages, for pip to find in a folder."""

import hashlib
import os
import zipfile


def wheel(folder, name, version, *headers, files=None):
    info = f"{name}-{version}.dist-info"
    contents = {
        f"{info}/METADATA": "\n".join(
            ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *headers]
        ),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
        f"{info}/RECORD": "",
    }
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in (contents | (files or {})).items():
            archive.writestr(member, text)
    return path


def lock(paths):
    lines = []
    for path in paths:
        name, version, *_ = path.name.removesuffix(".tar.gz").split("-")
        lines.append(f"{name}=={version} --hash=sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}\n")
    return "".join(lines)


def only_from(folder):
    """Variables that keep pip from any index."""
    return {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder)}
