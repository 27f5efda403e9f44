"""Find the shortest script of loop transformations from SOURCE to TARGET, and prove it with isl.

Each file may be in any notation, which is found from its content. `-` is standard input.

examples:
  recover diff kernel.c pluto.log
  recover diff before.jscop after.jscop --format json
  recover diff kernel.c.graphite            a dump that holds both sides
"""

import argparse

from recover.api.diff import Diff, diff_pair
from recover.api.inputs import load_pairs
from recover.cli.arguments import (
    add_output,
    add_read_options,
    add_search_options,
    emit,
    note,
    page_for,
    read_options,
    texts_of,
)
from recover.report.diff import add_diff, as_json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="the original schedule, or a dump")
    parser.add_argument("target", metavar="TARGET", nargs="?", help="the transformed schedule")
    parser.add_argument("--format", choices=("text", "json", "script"), default="text",
                        help="for people (default), for programs, or the steps alone")  # fmt: skip
    parser.add_argument("--trace", action="store_true", help="show the schedule after each step")
    add_output(parser)
    add_search_options(parser)
    add_read_options(parser)


def run(arguments: argparse.Namespace) -> int:
    source, target = texts_of(arguments.source, arguments.target)
    pairs = load_pairs(source, target, read_options(arguments))
    results = [diff_pair(p, exact=arguments.exact, effort=arguments.effort) for p in pairs]
    for message in dict.fromkeys(message for result in results for message in result.notes):
        note(message)
    write = {"text": _text, "json": _json, "script": _script}[arguments.format]
    emit(arguments, write(results, arguments))
    return 0


def _text(results: list[Diff], arguments: argparse.Namespace) -> str:
    page = page_for(arguments)
    for result in results:
        page.gap()
        add_diff(page, result, trace=arguments.trace)
    return str(page)


def _json(results: list[Diff], arguments: argparse.Namespace) -> str:
    import json

    documents = [as_json(result) for result in results]
    return json.dumps(documents if documents[1:] else documents[0], indent=2) + "\n"


def _script(results: list[Diff], arguments: argparse.Namespace) -> str:
    if results[1:]:
        return "\n".join(f"# {result.kernel.name}\n{result.script}\n" for result in results)
    return f"{results[0].script}\n" if results[0].script else ""
