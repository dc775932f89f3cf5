"""Plain-data results. Most have the fields that the command's `--json` prints."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, Literal, TypeAlias


class Record(SimpleNamespace, Mapping[str, Any]):
    """A result whose fields are attributes. It is also a mapping, for `dict`, data frames and `scan`."""

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))


class Reference(str):
    """A constant that references a type, member, prototype or method handle, in smali syntax."""

    def __repr__(self) -> str:
        return f"Reference({super().__repr__()})"


class Annotation(Record):
    """An annotation. A nested annotation has no visibility."""

    type: str
    visibility: Literal["build", "runtime", "system"] | None
    elements: dict[str, Constant]


Constant: TypeAlias = "bool | int | float | str | Reference | Annotation | list[Constant] | None"


class Hit(Record):
    """An instruction, handler or value that matches a filter, as a line of smali."""

    address: int | None
    text: str
    resource: str | None


class Match(Record):
    """A class or member that matches all the filters of `find`."""

    item: str
    kind: Literal["code", "value", "annotation", "class", "resource", "xml"]
    hits: list[Hit]


class DecodeReport(Record):
    """The counts of what `App.decode` has written. `files` does not include the smali."""

    classes: int
    resources: int
    files: int


class FileInfo(Record):
    """An entry of an archive. An entry that an edit has added or replaced has no `compressed_size`."""

    name: str
    size: int
    compressed_size: int | None
    compressed: bool


class ResourceInfo(Record):
    """The ID and the name of a resource."""

    id: int
    type: str
    name: str
    reference: str


class ResourceValue(Record):
    """The value of a resource in one configuration, as plain text and as source XML."""

    config: str
    value: str | None
    is_file: bool
    xml: str | None


class Resource(Record):
    """A resource, with its value in each configuration. The field `values` hides the mapping's method."""

    id: int
    reference: str
    api_level: int | None
    values: list[ResourceValue]  # type: ignore[assignment]


class Finding(Record):
    """A verifier finding. It is an error if Android would reject the code."""

    file: str
    severity: Literal["error", "warning"]
    rule: str
    item: str | None
    address: int | None
    offset: int | None
    message: str
    notes: list[str]


class Report(Record):
    """An error or warning, with its location in the source text or else in the bytecode."""

    message: str
    file: str | None = None
    line: int | None = None
    column: int | None = None
    item: str | None = None
    address: int | None = None
    help: Sequence[str] = ()
    code: str | None = None


class Difference(Record):
    """A class, member or entry that differs, with a unified diff of its smali."""

    item: str
    kind: Literal["class", "field", "method", "entry", "resource"]
    status: Literal["added", "removed", "changed"]
    added_lines: int
    removed_lines: int
    diff: str


class Block(Record):
    """A basic block, as lines of smali."""

    address: int
    lines: list[str]


class Edge(Record):
    """A control-flow edge. `source` and `target` are indices into the graph's `blocks`."""

    source: int
    target: int
    kind: Literal["always", "true", "false", "case", "default", "exception"]
    label: str


class Change(Record):
    """One change made by an edit."""

    action: Literal["added", "replaced", "changed", "removed"]
    kind: str
    target: str
    detail: str | None


class Written(Record):
    """A DEX file that was relinked."""

    name: str
    version: str
    raised_from: str | None
    classes: int
    size: int


class Move(Record):
    """Classes that were spilled to the DEX file `to`. `record["from"]` is the original file."""

    to: str
    reason: str
    classes: list[str]


class Account(Record):
    """The report of an edit."""

    changes: list[Change]
    written: list[Written]
    moved: list[Move]
    unchanged_classes: int
    kept_classes: int
    warnings: list[Report]


class Signature(Record):
    """How an APK was signed. If `signer_changed`, Android will reject it as an update to the input."""

    schemes: list[str]
    key: str
    sha256: str
    signer_changed: bool


class Saved(Record):
    """The report of `save`."""

    signature: Signature | None
    removed_profiles: list[str]


class Disassembled(Record):
    """The class counts that `disassemble` reports."""

    classes: int
    unchanged: int
    replaced: int
    skipped: int


class Manifest(Record):
    """The manifest's attributes, with Android's defaults applied."""

    package: str
    version_code: int
    version_name: str | None
    min_sdk: int
    target_sdk: int
    permissions: list[str]
    debuggable: bool
    uses_cleartext_traffic: bool | None


class SignerInfo(Record):
    """A certificate that an APK's signatures declare."""

    subject: str
    schemes: list[str]
    sha256: str
    sha1: str


class PackageInfo(Record):
    """One APK of an app."""

    package: str
    split: str | None
    version_code: int
    version_name: str | None
    min_sdk: int
    target_sdk: int
    debuggable: bool
    signers: list[SignerInfo]


class Checksum(Record):
    """A checksum stored in a DEX header, and its computed value."""

    stored: str
    computed: str
    matches: bool


class PoolInfo(Record):
    """The entry count and the limit of a pool."""

    name: str
    count: int
    limit: int


class DexInfo(Record):
    """The version, checksums and pool sizes of one DEX file."""

    name: str
    version: str
    version_is_inferred: bool
    size: int
    adler32: Checksum
    sha1: Checksum
    classes: int
    pools: list[PoolInfo]


class Info(Record):
    """The input format, packages and DEX files of an app."""

    kind: Literal["dex", "dex-folder", "archive", "bundle", "split-folder", "app-bundle"]
    packages: list[PackageInfo]
    dex: list[DexInfo]


class Scanned(Record):
    """The counts of one `scan` run. `apps` includes `failed`, but not `skipped` (done in an earlier run)."""

    apps: int
    failed: int
    skipped: int
    rows: int
