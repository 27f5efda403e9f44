"""A written program is read back, and given to the checker, before it reaches the user."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from recover.api.inputs import ProgramFile
from recover.api.programs import Side, has_marked_regions
from recover.check.alignment import Reading, align
from recover.check.callees import Lemmas
from recover.check.functions import FunctionCertificate, UnknownScop, check
from recover.check.pairs import Program
from recover.check.skeletons import has_concurrency, place_of, skeleton_of
from recover.check.verdict import Answer, Proved, Refuted, Unknown, unknown
from recover.codegen.loops.nodes import Node
from recover.equivalence.functions.files import Comparison, entry_points
from recover.equivalence.functions.preconditions import (
    Precondition,
    read_preconditions,
    sizes_of,
    with_preconditions,
)
from recover.equivalence.functions.readings import readings
from recover.equivalence.programs import propose
from recover.equivalence.proposal import Proposal
from recover.equivalence.written import certificate_of
from recover.ir import nodes as ir, walk
from recover.ir.congruence import is_local
from recover.ir.extract.detect import outline
from recover.ir.extract.model import Scope
from recover.poly.schedule import Schedule
from recover.poly.scop.assumptions import Doubt
from recover.poly.scop.origin import Origin
from recover.support import clock
from recover.support.errors import InputError, Location, Text, UndecidedError

_FOR_A_SEARCH = 2.0
"""In seconds, for a proof or a witness where the script is no certificate."""
_FOR_PACKS = 15
"""So many times as long for buffers, of which the order's proof says nothing."""


class ReadBack:
    """The function that holds a region, and the one in `text` that is to stand for it."""

    def __init__(self, origin: Origin, text: str) -> None:
        assert origin.options is not None
        self._origin, self._text = origin, text
        self._options = replace(origin.options, scop=None, function=origin.function or None)
        file = ProgramFile(origin.as_given or origin.text, self._options)
        self._source = Side(file, origin.lowered and origin.lowered.module)

    @cached_property
    def _target(self) -> Side:
        # It lies beside its source, so that it finds the same headers.
        text = Text(f"{self._origin.text.name} as written", self._text)
        return Side(ProgramFile(text, replace(self._options, function=None)))

    @cached_property
    def _own(self) -> Program:
        function = self._source.module.functions[self._origin.function]
        return Program(self._source.module, with_preconditions(function, self._preconditions)[0])

    @cached_property
    def _programs(self) -> tuple[Program, Program]:
        theirs, name = self._target.module, self._origin.function
        other = name if name in theirs.own else entry_points(theirs)[-1]
        return self._own, Program(theirs, theirs.functions[other])

    @cached_property
    def _preconditions(self) -> Sequence[Precondition]:
        function = self._source.module.functions[self._origin.function]
        with suppress(InputError):  # One may be about a size that only the region has.
            return read_preconditions(self._options.assume, [sizes_of(function)])
        return ()

    @property
    def _may_reassociate(self) -> bool:
        """The source's own leave to its compiler stays in the text. The order is proved without."""
        licences = self._own.function.licences
        return self._options.reassociate or any(each.reassociates for each in licences)

    @cached_property
    def _place(self) -> int:
        """That of the region among its function's."""
        models = outline(*self._own).models
        ends = ((model.region.span and model.region.span.end) or 0 for model in models)
        return next((k for k, end in enumerate(ends) if end > self._origin.start), 0)

    @property
    def is_spliced(self) -> bool:
        """Whether the text is the source's file with new loops, and not the region alone."""
        return self._source.module.language == self._target.module.language

    @property
    def is_chosen(self) -> bool:
        """Whether the user has asked for the region, and not for its function."""
        assert self._origin.options is not None
        is_c = self._source.module.language == "c"
        is_marked = is_c and has_marked_regions(self._source.module, self._origin.function)
        return is_marked or self._origin.options.scop is not None

    @cached_property
    def surroundings(self) -> Location | None:
        """Where the source's function first does something outside the region."""
        whole = outline(*self._own)
        nodes = filter(_has_effect, skeleton_of(whole).nodes)
        others = (model.region for k, model in enumerate(whole.models) if k != self._place)
        return next(filter(None, map(place_of, (*nodes, *others))), None)

    @property
    def compile_error(self) -> Doubt | None:
        """An excerpt that lacks its declarations does not compile before or after."""
        error = self._target.compile_error
        return None if error and self._source.compile_error else error

    def certified(
        self, schedule: Schedule, nodes: Sequence[Node], may_narrow: bool
    ) -> Answer | None:
        """The checker's answer with the script as the certificate; None where it is none.

        If it `may_narrow` and the code around the region stops a proof, it is about the region.
        """
        place, answer = self._place, None
        narrowed = (place, place if self.is_spliced else 0)
        for only in (None, narrowed) if may_narrow else (None,):
            with suppress(InputError, UndecidedError):
                if only and only[1] >= len(outline(*self._programs[1]).models):
                    break
                for reading in readings(*self._programs, Reading(only=only)):
                    if reading.scopes != (Scope.AS_WRITTEN, Scope.AS_WRITTEN):
                        break
                    found = self._checked(reading, 0 if only else place, schedule, nodes)
                    if isinstance(found, Proved):
                        return found
                    answer = found or answer
        return answer

    def _checked(
        self, reading: Reading, place: int, schedule: Schedule, nodes: Sequence[Node]
    ) -> Answer | None:
        reassociates = self._may_reassociate
        try:
            parts = align(*self._programs, reading, {}, reassociates).parts
        except (InputError, UndecidedError):
            return None
        pair = parts[place].pair
        ours, theirs = ({*side.stages[-1].flat.parameters} for side in (pair.source, pair.target))
        if theirs - ours:  # A size such as `n / k` is written with a guard, and reads as another.
            return None
        if pair.source.doubts or not (own := certificate_of(schedule, nodes, pair.target)):
            return None
        certificates = []
        for k, part in enumerate(parts):
            proposal = None if k == place else propose(part.pair, lambda: False)
            if isinstance(proposal, Unknown):
                return None
            certificates.append(proposal.certificate if isinstance(proposal, Proposal) else own)
        certificate = FunctionCertificate(reading, tuple(certificates))
        answer = check(*self._programs, certificate, Lemmas(), reassociates)
        if isinstance(answer, UnknownScop) and answer.position == place:
            # Copies, and values in the place of counters, may rightly change how a formula reads.
            return answer if answer.rejects_certificate else None
        return answer if isinstance(answer, Proved) else None

    def searched(
        self, is_needed: bool = False, *, has_packs: bool = False, is_narrowed: bool = False
    ) -> Answer:
        """The verdict of `verify`, in a short time unless it `is_needed`."""
        seconds = clock.TIMEOUT if is_needed else _FOR_A_SEARCH * (_FOR_PACKS if has_packs else 1)
        try:
            with clock.time_limit(seconds):
                answer = self._verdict(self._programs[1], (self._place, 0) if is_narrowed else None)
            if isinstance(answer, Refuted) and has_concurrency(self._own.function):
                with clock.time_limit(seconds):
                    if isinstance(self._verdict(self._own), Refuted):
                        return Unknown(Doubt("the source's own parallel loops have a race"))
        except (InputError, UndecidedError) as error:
            return unknown(error)
        return answer

    def _verdict(self, target: Program, only: tuple[int, int] | None = None) -> Answer:
        modules = self._source.module, target.module
        comparison = Comparison(*modules, self._may_reassociate, self._preconditions)
        return comparison.decided(self._origin.function, target.function.name, only).finding.answer


def _has_effect(node: ir.Stmt) -> bool:
    """A local that the region uses becomes an argument, so its value is the caller's to give."""
    if isinstance(node, ir.Assign):
        root = walk.root(node.place)
        return root is None or not (is_local(root) or root.storage is ir.Storage.ARGUMENT)
    return not isinstance(
        node, ir.Assume | ir.Declare | ir.Evaluate | ir.Free | ir.Block | ir.Region
    )
