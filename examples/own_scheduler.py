"""Inside a scheduler that holds islpy objects: check a proposal, repair it, and take it back."""

import islpy as isl

import recover

kernel = recover.read_kernel(
    isl.UnionMap("{ S[t, i] -> [t, i] }"),
    domain=isl.UnionSet("[n] -> { S[t, i] : 0 <= t < n and 0 < i < n - 1 }"),
    reads=isl.UnionMap("{ S[t, i] -> A[t, i - 1]; S[t, i] -> A[t, i + 1] }"),
    writes=isl.UnionMap("{ S[t, i] -> A[t + 1, i] }"),
)
proposal = isl.UnionMap("{ S[t, i] -> [floor(t/8), floor(i/8), t, i] }")
print(recover.Checker(kernel).check(proposal))

repaired = recover.correct(kernel, proposal).script
print(repaired)
tree = recover.isl_tree(repaired.apply(kernel.schedule))
print(isl.AstBuild.from_context(isl.Set("[n] -> { : }")).node_from_schedule(tree).to_C_str())
