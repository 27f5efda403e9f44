"""A region in its file, with the new loops that other regions have got so far."""

from dataclasses import dataclass

from recover.codegen.c.writer import Replacement, Style, replacement, spliced
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.origin import Origin
from recover.support.errors import Text


@dataclass(frozen=True)
class Site:
    """`flags` are those that the rest of the file needs."""

    kernel: Kernel
    origin: Origin
    style: Style
    others: tuple[Replacement, ...] = ()
    flags: tuple[str, ...] = ()

    def loops(self, schedule: Schedule) -> Replacement:
        return replacement(self.kernel, self.origin, schedule, self.style)

    def text(self, *loops: Replacement) -> Text:
        """The file as it was read, which a compiler takes whatever its encoding was."""
        cleaned = self.origin._replace(as_given=None)
        return Text(self.origin.text.name, spliced(cleaned, [*self.others, *loops]))
