"""A compiler, whose own scheduler is to be asked for the target."""

from dataclasses import dataclass

from recover.support.errors import InputError


@dataclass(frozen=True, slots=True)
class Compiler:
    """`program` is clang or gcc, under any name or path that says which. It compiles the source.

    `flags` come after recover's own `-O3`, and so override it.
    """

    program: str = "clang"
    flags: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if isinstance(self.flags, str):
            raise InputError("a compiler's flags are a sequence of words, not one string")
        object.__setattr__(self, "flags", tuple(self.flags))
        if not self.is_clang and "gcc" not in self.name:
            raise InputError(f"the compiler must be a clang or a gcc, not {self.program!r}")

    @property
    def is_clang(self) -> bool:
        return "clang" in self.name

    @property
    def name(self) -> str:
        return self.program.rpartition("/")[2]
