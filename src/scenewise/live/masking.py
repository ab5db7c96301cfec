"""Naming a source without giving away its secrets."""

import re

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_HOST = re.compile(r"([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?(?=$|[/?#])", re.IGNORECASE)


def scheme_of(text: str) -> str:
    """Return a URL's scheme in lower case, or "" if the text is not a URL."""
    return found[0][:-3].lower() if (found := _SCHEME.match(text)) else ""


def masked(text: str) -> str:
    """Return a URL, even a mistyped one, as its scheme and host alone. Plain file names stay as they are.

    Cameras take passwords before the host, in the query and in the path, and people leave them unescaped, so this
    keeps what is known to be harmless and does not search for what is secret.
    """
    scheme = scheme_of(text)
    if not scheme and not re.search(r"[@?=]|://", text):
        return text
    lead = f"{scheme}://" if scheme else ""
    account, _, rest = text[len(lead) :].rpartition("@")
    # After a "?" or "=", the "@" may be part of a secret, whose tail would pass for the host.
    host = None if re.search(r"[?=]", account) else _HOST.match(rest)
    if not host:
        return f"{lead}***"
    return lead + ("***@" if account else "") + host[0] + ("/***" if rest[host.end() :].strip("/") else "")
