"""A table as Markdown, LaTeX or CSV. A cell's text stays text in each."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

Row = Mapping[str, str]
Record = Mapping[str, str | float | None]

DAGGER = "†"


class Bold(str):
    """A cell that LaTeX sets in bold."""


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
    "λ": r"$\lambda$",
    "β": r"$\beta$",
    DAGGER: r"$^\dagger$",
}


def markdown_text(text: str) -> str:
    """For a table's cell or a list's item."""
    escaped = re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", " ".join(text.split()))
    return re.sub(r"^(\d*)([-+.)])(?= )", r"\1\\\2", escaped)


def markdown(rows: Sequence[Row]) -> str:
    header, *body = ([*map(markdown_text, x)] for x in (rows[0], *(row.values() for row in rows)))
    lines = ["| " + " | ".join(cells) + " |\n" for cells in (header, *body)]
    return lines[0] + "|---" * len(header) + "|\n" + "".join(lines[1:])


def _latex_text(text: str) -> str:
    escaped = text.translate(str.maketrans(_LATEX)).replace("--", "-{}-")
    return rf"\textbf{{{escaped}}}" if isinstance(text, Bold) else escaped


def latex(rows: Sequence[Row], notes: Sequence[str] = ()) -> str:
    """A tabular with the rules of booktabs, and a line under it for each note."""
    header, *body = (
        " & ".join(map(_latex_text, cells)) + r" \\"
        for cells in (rows[0], *(row.values() for row in rows))
    )
    count = len(rows[0])
    under = [rf"\multicolumn{{{count}}}{{l}}{{\footnotesize {_latex_text(x)}}} \\" for x in notes]
    lines = [rf"\begin{{tabular}}{{l{'c' * (count - 1)}}}", r"\toprule", header, r"\midrule", *body]
    return "\n".join([*lines, r"\bottomrule", *under, r"\end{tabular}", ""])


def comma_separated(records: Sequence[Record]) -> str:
    def cell(value: str | float | None) -> str | float | None:
        if isinstance(value, str):  # A spreadsheet would run these as formulas.
            return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
        return round(value, 4) if isinstance(value, float) else value

    text = io.StringIO()
    rows = (map(cell, record.values()) for record in records)
    csv.writer(text, lineterminator="\n").writerows([records[0], *rows])
    return text.getvalue()
