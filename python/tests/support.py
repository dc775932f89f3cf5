"""Builds test inputs, and runs the command."""

import struct
import subprocess
import sys
import zipfile
from pathlib import Path

SMALI = Path(__file__).with_name("app.smali").read_text()
OPEN_GATE = ".patch method Lcom/example/Gate;->isOpen()Z\n    .return true\n.end patch\n"
SCRIPTS = Path(sys.executable).parent


def run_command(*args: object) -> str:
    process = subprocess.run([SCRIPTS / "dexsmith", *map(str, args)], capture_output=True, text=True)
    assert process.returncode < 2, process.stderr
    return process.stdout


def write_apk(path: Path, dex: bytes, target_sdk: int = 29) -> Path:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as apk:
        apk.writestr("AndroidManifest.xml", encode_manifest("com.example", target_sdk))
        apk.writestr("classes.dex", dex)
    return path


def encode_manifest(package: str, target_sdk: int = 29) -> bytes:
    """Encodes a manifest with `uses-sdk` and an empty `application` as Android's binary XML."""

    def encode_chunk(kind: int, header: bytes, body: bytes) -> bytes:
        return struct.pack("<HHI", kind, 8 + len(header), 8 + len(header) + len(body)) + header + body

    def encode_element(name: int, attributes: list[bytes], children: bytes = b"") -> bytes:
        line = struct.pack("<ii", 1, -1)
        start = struct.pack("<iiHHHHHH", -1, name, 20, 20, len(attributes), 0, 0, 0) + b"".join(attributes)
        return (
            encode_chunk(0x102, line, start)
            + children
            + encode_chunk(0x103, line, struct.pack("<ii", -1, name))
        )

    offsets, text = b"", b""
    for string in ["manifest", "application", "package", package, "uses-sdk", "targetSdkVersion"]:
        offsets += struct.pack("<I", len(text))
        text += struct.pack("<H", len(string)) + (string + "\0").encode("utf-16-le")
    pool = encode_chunk(
        0x1, struct.pack("<5I", 6, 0, 0, 28 + len(offsets), 0), offsets + text + bytes(-len(text) % 4)
    )
    package_attribute = struct.pack("<iiiHBBI", -1, 2, 3, 8, 0, 3, 3)
    resource_map = encode_chunk(0x180, b"", struct.pack("<6I", 0, 0, 0, 0, 0, 0x01010270))
    uses_sdk = encode_element(4, [struct.pack("<iiiHBBI", -1, 5, -1, 8, 0, 0x10, target_sdk)])
    root = encode_element(0, [package_attribute], uses_sdk + encode_element(1, []))
    return encode_chunk(0x3, b"", pool + resource_map + root)
