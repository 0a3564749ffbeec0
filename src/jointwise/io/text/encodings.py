"""Bytes to text."""

# Left to choose among all that it knows, the detector takes one accent among numbers for Urdu or Chinese.
_USUAL = ("utf_8", "utf_16", "utf_32", "cp1252", "latin_1")


def encoding_of(data: bytes) -> str:
    """The first that fits of: what the bytes declare, as XML does; Unicode; and what Western Windows writes."""
    if data.isascii():  # Most files are, and are spared the import.
        return "utf_8"
    from charset_normalizer import from_bytes
    from charset_normalizer.utils import any_specified_encoding

    choices = [*filter(None, [any_specified_encoding(data, 200)]), *_USUAL]
    found = from_bytes(data, cp_isolation=choices, threshold=float("inf"))
    return min((name for match in found for name in match.could_be_from_charset), key=choices.index)


def decode(data: bytes) -> str:
    return data.decode(encoding_of(data)).removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}")
