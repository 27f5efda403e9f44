"""One table, as Markdown, LaTeX or CSV. Whatever a cell holds stays text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

from recover.report.console import printable

Cell = str | int | float | None

_LATEX = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    **{letter: f"{{{letter}}}" for letter in "[]*"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "…": r"\ldots{}",
    "×": r"$\times$", "–": "--", "→": r"$\to$",
}  # fmt: skip


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def is_numeric(self, column: int) -> bool:
        return any(isinstance(row[column], int | float) for row in self.rows)

    def markdown(self) -> str:
        rules = ["--:" if self.is_numeric(k) else "---" for k in range(len(self.header))]
        lines = [[markdown_text(cell_text(cell)) for cell in row] for row in self.rows]
        head = list(map(markdown_text, self.header))
        return "".join(f"| {' | '.join(line)} |\n" for line in (head, rules, *lines))

    def latex(self) -> str:
        """A `tabular` that needs the booktabs package."""
        columns = "".join("r" if self.is_numeric(k) else "l" for k in range(len(self.header)))
        head, *body = (
            " & ".join(latex_text(cell_text(cell)) for cell in row) + r" \\"
            for row in (self.header, *self.rows)
        )
        lines = [f"% {printable(self.title)}", rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
        return "\n".join([*lines, head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])

    def csv(self) -> str:
        buffer = io.StringIO()
        rows = ([_csv_cell(cell) for cell in row] for row in (self.header, *self.rows))
        csv.writer(buffer, lineterminator="\n").writerows(rows)
        return buffer.getvalue()


def cell_text(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.3f}"
    return "–" if cell is None else printable(str(cell))


def markdown_text(text: str) -> str:
    """The text with its markup escaped, and with nothing that would become a link or a mention."""
    return re.sub(r"[\\`*_\[\]<>|&~$#@]|:(?=//)|(?<=www)\.", r"\\\g<0>", printable(text))


def latex_text(text: str) -> str:
    return "".join(_LATEX.get(letter, letter) for letter in printable(text))


def _csv_cell(cell: Cell) -> str:
    """A spreadsheet takes text that starts like a formula for one, unless a quote comes first."""
    text = "" if cell is None else cell_text(cell)
    return f"'{text}" if isinstance(cell, str) and text.lstrip().startswith(tuple("=+-@")) else text
