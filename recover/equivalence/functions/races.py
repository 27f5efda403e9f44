"""A verdict on a function that is the same on both sides, and has concurrent loops."""

from recover.check.alignment import Reading
from recover.check.callees import Lemmas
from recover.check.functions import FunctionCertificate, UnknownScop, check
from recover.check.pairs import Program
from recover.check.skeletons import SkeletonError, need_sequential, skeleton_of
from recover.check.verdict import Unknown
from recover.equivalence.functions.blame import blamed
from recover.equivalence.functions.search import Finding
from recover.ir.extract.detect import outline
from recover.ir.extract.model import Model, Scope


def race_free(source: Program, target: Program, lemmas: Lemmas) -> Finding:
    """By any reading that has all those loops in SCoPs. The first of them names the fault."""
    failures: list[tuple[Unknown, Model | None]] = []
    unread: list[tuple[Unknown, None]] = []
    for scope in Scope:
        whole = outline(*target, scope)
        try:
            need_sequential(skeleton_of(whole))
        except SkeletonError as error:
            unread.insert(0, (Unknown(blamed(error, whole, whole)), None))
            continue
        for fixes_sizes in (False, True):
            reading = Reading((scope, scope), fixes_sizes=fixes_sizes)
            answer = check(source, target, FunctionCertificate(reading), lemmas)
            if not isinstance(answer, Unknown):
                return Finding(answer)
            if fixes_sizes:
                model = whole.models[answer.position] if isinstance(answer, UnknownScop) else None
                failures.append((answer, model))
    answer, faulty = (failures or unread)[0]
    from recover.equivalence.witnesses.search import refute_races

    return Finding(refute_races(target, answer), faulty=faulty)
