S := [N] -> {
  A[i, j = 0:N] -> [[o0, o1] -> [i - 4o0, min(i, j), j]] : 4o0 <= i <= 4o0 + 3 and (j - o1) mod 3 = 0 and 0 <= o1 < 3;
  B[i] -> [(i)/2, [i/3], -i mod 4, i//5] : exists (e0, e1 = floor(i/7): i = 2e0 and e1 >= 0);
  C[i, 0] -> [-1, i] : i <= 14 implies i > N;
  C[i, j] -> [o, i] : j = 1 and 0 <= i < 9 and 8o <= i and o >= 0 and 8o + 8 > i
};
