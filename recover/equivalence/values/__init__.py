"""Programs that compute the same values, but keep them in other places on the way.

`proof` follows each value back through `flows`, on both sides at once, and `hazards` minds what a
value does not show. Together they are the verdict. The schedule that `anchors` and `companions`
then make of it is only a guess, which is checked as a script would be.
"""
