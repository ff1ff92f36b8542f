"""Text and tables as HTML, for reports and notebooks. Users' text stays text."""

from collections.abc import Sequence
from html import escape


def tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], out_of: int = 0) -> str:
    lines = ["".join(tag("th", name) for name in header), *("".join(tag("td", cell) for cell in row) for row in rows)]
    rest = tag("p", f"And {out_of - len(rows):,} more.") * (out_of > len(rows))
    return f"<table><tr>{'</tr><tr>'.join(lines)}</tr></table>{rest}"
