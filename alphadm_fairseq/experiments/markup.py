"""A table as Markdown, LaTeX or CSV. A cell's text stays text in each."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

Row = Mapping[str, str]
Record = Mapping[str, str | float | None]

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # which \\ would take as its own
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "−": "$-$",
    "α": r"$\alpha$",
    "ε": r"$\epsilon$",
    "τ": r"$\tau$",
}


def markdown_text(text: str) -> str:
    """For a table's cell or a list's item."""
    escaped = re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", " ".join(text.split()))
    return re.sub(r"^(\d*)([-+.)])(?= )", r"\1\\\2", escaped)


def markdown(rows: Sequence[Row]) -> str:
    header, *body = ([*map(markdown_text, x)] for x in (rows[0], *(row.values() for row in rows)))
    lines = ["| " + " | ".join(cells) + " |\n" for cells in (header, *body)]
    return lines[0] + "|---" * len(header) + "|\n" + "".join(lines[1:])


def latex(rows: Sequence[Row]) -> str:
    """A tabular with the rules of booktabs."""
    header, *body = (
        " & ".join(cell.translate(str.maketrans(_LATEX)).replace("--", "-{}-") for cell in cells)
        + r" \\"
        for cells in (rows[0], *(row.values() for row in rows))
    )
    begin = rf"\begin{{tabular}}{{l{'c' * (len(rows[0]) - 1)}}}"
    lines = [begin, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""]
    return "\n".join(lines)


def comma_separated(records: Sequence[Record]) -> str:
    def cell(value: str | float | None) -> str | float | None:
        if isinstance(value, str):  # A spreadsheet would run these as formulas.
            return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
        return round(value, 4) if isinstance(value, float) else value

    text = io.StringIO()
    rows = (map(cell, record.values()) for record in records)
    csv.writer(text, lineterminator="\n").writerows([records[0], *rows])
    return text.getvalue()
