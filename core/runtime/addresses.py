"""Web addresses, which often carry a password or a token."""

import re


def is_address(value: object) -> bool:
    return isinstance(value, str) and value.lower().startswith(("http://", "https://"))


def without_secrets(text: str) -> str:
    """For logs and reports. Other text stays as it is.

    >>> without_secrets("https://me:word@example.org/a.laz?token=1")
    'https://example.org/a.laz'
    """
    return re.sub(r"(?<=//)[^/]*@", "", re.split("[?#]", text)[0]) if is_address(text) else text
