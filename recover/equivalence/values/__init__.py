"""Value-based equivalence: programs that compute the same values, but keep them in other places.

`proof` finds the claims for the checker. The schedule that `matched` and `unmatched` then make of
them is only a guess, which is checked as a script would be.
"""
