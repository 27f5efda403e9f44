"""Orders on graphs, whose vertices are numbered."""

from collections.abc import Sequence


def components(count: int, edges: Sequence[tuple[int, int]]) -> list[list[int]]:
    """The strongly connected components, in the topological order that is nearest to 0, 1, 2, …"""
    if all(a <= b for a, b in edges):
        return [[vertex] for vertex in range(count)]
    import networkx  # It takes a while to load.

    graph = networkx.empty_graph(count, networkx.DiGraph)
    graph.add_edges_from(edges)
    condensed = networkx.condensation(graph)
    parts = condensed.nodes(data="members")
    order = networkx.lexicographical_topological_sort(condensed, key=lambda n: min(parts[n]))
    return [sorted(parts[node]) for node in order]
