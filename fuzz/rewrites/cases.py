"""A seeded source, and the target that a few rewrites make of it."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from random import Random
from typing import NamedTuple

from fuzz.rewrites import loop_edits as loops, outer_edits as outer
from fuzz.rewrites.editor import Editor
from fuzz.rewrites.programs import Generator, Program
from fuzz.rewrites.tuned.tuning import Tuning

_Edits = list[Callable[[Editor], None]]

_IN_LOOPS: _Edits = [
    *[loops.interchange, loops.tile, loops.unroll, loops.fuse, loops.call_library] * 2,
    loops.reverse, loops.shift, loops.peel, loops.distribute, loops.swap, loops.temporary,
    loops.hoist, loops.unguard, loops.to_while, loops.accumulate, loops.version, loops.run_pointer,
    loops.retype_counter,
]  # fmt: skip
_AROUND: _Edits = [
    outer.add_guard, outer.guard_as_test, outer.name_constant, outer.fold_constant, outer.alias,
    outer.retype_local, outer.move_buffer, outer.move_buffer, loops.jump,
    outer.inline_local, outer.sink_local,
]  # fmt: skip
_FAULTS: _Edits = [
    loops.wrong_bound, loops.wrong_statement, loops.wrong_test,
    outer.wrong_surroundings, outer.wrong_surroundings, outer.lose_statement,
]  # fmt: skip
_HELPERS: _Edits = [outer.outline, outer.outline, outer.outline_with_other_argument, outer.wrap]
_STAGES: list[tuple[float, _Edits]] = [
    (0.05, [outer.keep_reference]),
    (0.65, _IN_LOOPS),
    (0.25, _IN_LOOPS),
    (0.35, _AROUND),
    (0.2, _FAULTS),
    (0.2, [loops.parallel]),
    (0.2, _HELPERS),
]
"""Each with how likely it is. Later stages leave text that earlier ones could not rewrite."""


TUNED = "tuned-"


class Case(NamedTuple):
    """If it has a `script`, recover is to write the target."""

    name: str
    source: Program
    target: Program
    edits: list[str]
    may_reassociate: bool = False
    script: str = ""

    @property
    def is_tuned(self) -> bool:
        return self.name.startswith(TUNED)


def case(name: str) -> Case:
    """The name is its seed."""
    rng = Random(name)
    if name.startswith(TUNED):
        tuning = Tuning(rng)
        pair = tuning.pair()
        return Case(name, *pair, tuning.done, tuning.regroups and rng.random() < 0.9, tuning.script)
    source = Generator(rng).generate()
    if rng.random() < 0.3:
        with suppress(IndexError):
            outer.move_buffer(Editor(source, rng), ["n", "48"])
    if rng.random() < 0.2:
        rng.choice([outer.outline, outer.outline_with_other_argument])(Editor(source, rng))
    editor, done = Editor(deepcopy(source), rng), []
    while not done:
        for edits in (edits for chance, edits in _STAGES if rng.random() < chance):
            for edit in rng.sample(edits, len(edits)):
                with suppress(IndexError):
                    edit(editor)
                    done.append(edit.__name__)
                    break
    return Case(name, source, editor.program, done)
