"""Which parts of an author's page are template, and which are code that only looks like it."""

import re

# Fenced code, then code spans.
_CODE = re.compile(
    r"^[ \t>]*(?P<fence>```+|~~~+)[^`\n]*$.*?^[ \t>]*(?P=fence)"
    r"|(?P<ticks>`+)(?:.(?!\n\n))+?(?P=ticks)",
    re.S | re.M,
)
_LONE_SHIFT = re.compile(r"<<(?!(?:.(?!\n\n))*?>>)", re.S)  # as in "k << n"
_OPTED_OUT = re.compile(r"\A---\n(?:(?!---).*\n)*?derivations: *false\b")
_SHIELD = "\ufdd0"  # a noncharacter, which text does not contain


def is_template(markdown: str) -> bool:
    return not _OPTED_OUT.match(markdown) and bool(re.search("<[<%#]", shielded(markdown)))


def shielded(markdown: str) -> str:
    """With every `<` that must not open a call put out of Jinja's sight."""
    outside_code = _CODE.sub(lambda code: code[0].replace("<", _SHIELD), markdown)
    return _LONE_SHIFT.sub(2 * _SHIELD, outside_code)


def unshielded(markdown: str) -> str:
    return markdown.replace(_SHIELD, "<")
