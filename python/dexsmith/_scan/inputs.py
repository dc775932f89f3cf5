"""Resolves the `apps` argument of a scan to paths."""

import errno
import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from . import AnyPath

SUFFIXES = {".aab", ".apk", ".apkm", ".apks", ".dex", ".jar", ".xapk", ".zip"}
MAGICS = {b"dex\n", b"PK\x03\x04"}


def find_apps(apps: AnyPath | Iterable[AnyPath]) -> list[str]:
    """Returns the distinct paths of `apps`, made absolute because a worker has its own working directory."""
    paths = sorted(_expand_pattern(Path(apps).expanduser())) if isinstance(apps, str | os.PathLike) else apps
    return list(dict.fromkeys(map(os.path.abspath, paths)))


def _expand_pattern(pattern: Path) -> list[str]:
    if pattern.is_dir():
        paths = list(_walk_directory(pattern))
    elif pattern.exists():
        paths = [str(pattern)]
    else:
        paths = glob.glob(str(pattern), recursive=True)  # noqa: PTH207 - Path.glob rejects absolute patterns
    if not paths:
        raise FileNotFoundError(errno.ENOENT, "no apps found", str(pattern))
    return paths


def _walk_directory(root: Path) -> Iterator[str]:
    def raise_error(error: OSError) -> None:
        raise error

    for directory, subdirectories, names in os.walk(root, onerror=raise_error):
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".")]
        paths = (Path(directory, name) for name in names if not name.startswith("."))
        yield from map(str, filter(_is_app, paths))


def _is_app(path: Path) -> bool:
    """Checks the extension of `path`, then its magic number: sample collections often omit extensions."""
    if path.suffix.lower() in SUFFIXES:
        return True
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(4) in MAGICS
    except OSError:
        return True  # The scan reports the read error in this app's row.
