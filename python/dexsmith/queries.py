"""Predefined queries for `scan`. Each takes an `App` and yields rows, so it also works on one app."""

import ast
import re
from collections.abc import Iterator

from ._native import App

# Rust searches for each pattern and Python extracts the match, so the syntax must be valid in both engines.
_URL = re.compile(r"(?:https?|wss?|ftp)://[A-Za-z0-9\[][!#-;=?-\[\]_a-z~]*")
_CREDENTIALS = {
    "aws-access-key": r"A[KS]IA[A-Z2-7]{16}",
    "google-api-key": r"AIza[0-9A-Za-z_-]{35}",
    "github-token": r"gh[oprsu]_[0-9A-Za-z]{36,}|github_pat_[0-9A-Za-z_]{82}",
    "slack-token": r"xox[abprs]-[0-9A-Za-z-]{10,}",
    "stripe-key": r"[rs]k_live_[0-9A-Za-z]{24,}",
    "jwt": r"eyJ[0-9A-Za-z_-]{8,300}\.eyJ[0-9A-Za-z_-]{8,}\.[0-9A-Za-z_-]{8,}",
    "private-key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\r\n ]*[0-9A-Za-z+/=][0-9A-Za-z+/=\r\n]{40,}",
}
_ANY_CREDENTIAL = re.compile("|".join(_CREDENTIALS.values()))
# A smali string literal, which is also a valid Python literal.
_LITERAL = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')


def urls_and_credentials(app: App) -> Iterator[dict[str, str | int | None]]:
    """Yields the URLs and likely credentials in the string constants of `app`.

    A row has the `kind`, the `value`, the method, field or class that contains it as `item`, and for a
    method's code the instruction's `address`. A credential is detected only by its issuer's format.
    """
    for match in app.find(regex=f"{_URL.pattern}|{_ANY_CREDENTIAL.pattern}"):
        for hit in match.hits:
            for literal in _LITERAL.findall(hit.text):
                text = ast.literal_eval(literal) if "\\" in literal else literal[1:-1]
                for kind, value in _extract_values(text):
                    yield {"kind": kind, "value": value, "item": match.item, "address": hit.address}


def _extract_values(text: str) -> list[tuple[str, str]]:
    values = [("url", url) for url in _URL.findall(text)]
    for value in _ANY_CREDENTIAL.findall(text):
        values += [(kind, value) for kind, pattern in _CREDENTIALS.items() if re.fullmatch(pattern, value)]
    return values
