"""Reads, searches, checks, patches and rebuilds Android's DEX bytecode and APKs.

    app = dexsmith.open("app.apk")
    app.patch(text)
    app.save("patched.apk")

`open`, `assemble` and `build` return an `App`. `scan` runs a query over many apps. `DexFile`, `Interner` and
`build_dex` operate on one file's pools. The result classes are in `dexsmith.records`.
"""

from . import queries, records
from ._errors import DexWarning, Error, InputError, NotFoundError, RefusedError, SourceError, VerifyError
from ._native import (
    VERSION,
    App,
    Class,
    DexFile,
    Entry,
    Field,
    Graph,
    Instruction,
    Interner,
    Method,
    assemble,
    build,
    build_dex,
    merge,
    merge_splits,
    open,
    set_threads,
)
from ._scan import scan

__version__ = VERSION
__all__ = [
    "App",
    "Class",
    "DexFile",
    "DexWarning",
    "Entry",
    "Error",
    "Field",
    "Graph",
    "InputError",
    "Instruction",
    "Interner",
    "Method",
    "NotFoundError",
    "RefusedError",
    "SourceError",
    "VerifyError",
    "assemble",
    "build",
    "build_dex",
    "merge",
    "merge_splits",
    "open",
    "queries",
    "records",
    "scan",
    "set_threads",
]
