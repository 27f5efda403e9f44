"""What the debug information of one function of LLVM IR says of its blocks and values."""

import re
from collections.abc import Iterator

import networkx as nx

_NAME = r"[\w.$-]+"
_BLOCK = re.compile(rf"^({_NAME}):.*\n((?:[ \t].*\n)*)", re.MULTILINE)


def spelled_by_polly(name: str) -> str:
    return re.sub(r"\W", "_", name)


class DebugInfo:
    def __init__(self, module: str) -> None:
        self._blocks: dict[str, str] = dict(_BLOCK.findall(module))
        self._lines = dict(re.findall(r"(?m)^(!\d+) = .*?!DILocation\(line: ([1-9]\d*)", module))
        declared = dict(re.findall(r'(?m)^(!\d+) = !DILocalVariable\(name: "(\w+)"', module))
        self.variables: dict[str, str] = {}
        """The variable that each value first stands for."""
        record = rf"#dbg_\w+\(\w+ %({_NAME}), (!\d+), !DIExpression\((?:\)|DW_OP_LLVM_convert)"
        for value, variable in re.findall(record, module):
            if variable in declared:
                self.variables.setdefault(value, declared[variable])
        self._loops = sorted(self._natural_loops(), key=lambda loop: -len(loop[1]))
        self._places = {
            _plain(line): self._line_of(line)
            for text in self._blocks.values()
            for line in text.splitlines()
        }

    def block_of(self, statement: str) -> str | None:
        """Polly names a statement for its block, with a suffix if the block has several."""
        name = f"{statement.removeprefix('Stmt_')}_"
        fitting = (b for b in self._blocks if name.startswith(f"{spelled_by_polly(b)}_"))
        return max(fitting, key=len, default=None)

    def line(self, instructions: list[str], block: str | None) -> int | None:
        """That of the last store, or else of the last instruction that has one."""
        own = [_plain(instruction) for instruction in instructions]
        own.sort(key=lambda instruction: instruction.startswith("store"))
        others = map(_plain, self._blocks.get(block or "", "").splitlines())
        return next(filter(None, map(self._places.get, reversed([*others, *own]))), None)

    def counters(self, block: str | None) -> list[str | None]:
        """The variables of the loops around a block, outermost first."""
        return [self._counter(header) for header, body in self._loops if block in body]

    def _line_of(self, instruction: str) -> int | None:
        place = re.search(r"!dbg (!\d+)", instruction)
        return int(self._lines[place[1]]) if place and place[1] in self._lines else None

    def _natural_loops(self) -> Iterator[tuple[str, set[str]]]:
        flow = nx.DiGraph()
        for block, text in self._blocks.items():
            flow.add_node(block)
            flow.add_edges_from((block, to) for to in re.findall(rf"label %({_NAME})", text))
        pending = [flow]
        while pending:
            graph = pending.pop()
            for body in nx.strongly_connected_components(graph):
                entries = (b for b in self._blocks if b in body and {*flow.pred[b]} - body)
                if (header := next(entries, None)) and not body.isdisjoint(graph.pred[header]):
                    yield header, body
                    pending.append(graph.subgraph(body - {header}))

    def _counter(self, header: str) -> str | None:
        values = re.findall(rf"%({_NAME}) = phi i\d+ ", self._blocks[header])
        values.sort(key=lambda value: not value.startswith("indvars"))
        return next(filter(None, map(self.variables.get, values)), None)


def _plain(instruction: str) -> str:
    """Without what is numbered anew in each dump."""
    return re.sub(r" #\d+|, !.*", "", instruction).strip()
