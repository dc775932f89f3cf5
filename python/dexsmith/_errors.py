"""The exceptions that the native module raises."""

from collections.abc import Sequence

from .records import Report


class Error(Exception):
    """An operation failed. `str()` returns the command's message, and the attributes are its parts.

    `file`, `line` and `column` locate an error in smali; `file`, `item` and `offset` locate one in a DEX.
    An attribute that does not apply is `None`. If there are several errors, `reports` lists all of them,
    and the other attributes describe the first.
    """

    __module__ = "dexsmith"

    def __init__(
        self,
        text: str,
        *,
        message: str = "",
        file: str | None = None,
        item: str | None = None,
        offset: int | None = None,
        help: str | None = None,
        reports: Sequence[Report] = (),
    ) -> None:
        super().__init__(text)
        first = reports[0] if reports else Report(message=message or text)
        self.message = first.message
        self.file = first.file or file
        self.line = first.line
        self.column = first.column
        self.item = first.item or item
        self.offset = offset
        self.help = "\n".join(first.help) or help
        self.reports = list(reports)


class InputError(Error, ValueError):
    """A DEX or an archive is malformed, or has an unexpected format."""

    __module__ = "dexsmith"


class SourceError(Error, ValueError):
    """Smali, a patch, a selector or a mapping has errors."""

    __module__ = "dexsmith"


class NotFoundError(Error, LookupError):
    """A selector matches nothing. `help` suggests similar names."""

    __module__ = "dexsmith"


class VerifyError(Error):
    """Android would reject the result."""

    __module__ = "dexsmith"


class RefusedError(Error):
    """The inputs are valid, but the requested operation is invalid or unsupported for them."""

    __module__ = "dexsmith"


class DexWarning(UserWarning):
    """A warning that the command would print, such as for a class that is defined twice."""

    __module__ = "dexsmith"


def create_os_error(kind: type[OSError], errno: int | None, message: str, file: str | None) -> OSError:
    """Returns the built-in exception `kind` for `file`. `OSError` prints `errno` itself."""
    return kind(errno, message.removesuffix(f" (os error {errno})"), file)
