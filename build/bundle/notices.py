"""What is bundled, for scanners (CycloneDX) and for people (the licences)."""

import json

from bundle.archives import Package


def sbom(packages: list[Package], version: str, digest: str) -> bytes:
    def component(package: Package) -> dict[str, object]:
        pin = package.source.pin
        return {
            "type": "library",
            "bom-ref": package.purl,
            "name": "glibc" if pin.name.startswith("sysroot_") else pin.name,
            "version": pin.version,
            "purl": package.purl,
            "hashes": [{"alg": "SHA-256", "content": package.source.sha256}],
            "licenses": [{"license": {"name": package.licence}}] if package.licence else [],
        }

    relay = {"type": "application", "bom-ref": "relay", "name": "searxng-relay", "version": version}
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"component": relay | {"hashes": [{"alg": "SHA-256", "content": digest}]}},
        "components": [component(package) for package in packages],
        "dependencies": [{"ref": "relay", "dependsOn": [package.purl for package in packages]}],
    }
    return json.dumps(document, indent=1).encode() + b"\n"


def licences(packages: list[Package]) -> bytes:
    parts = [b"Software bundled with searxng-relay, and its licences.\n"]
    for package in packages:
        pin = package.source.pin
        parts.append(f"\n{'=' * 100}\n{pin.name} {pin.version}: {package.licence}\n{package.purl}\n".encode())
        for name, text in sorted(package.licence_texts.items()):
            parts.append(f"\n--- {name}\n\n{text.decode(errors='replace')}\n".encode())
    return b"".join(parts)
