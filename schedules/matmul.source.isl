[n] -> {
  S1[i, j] -> [i, j, 0, 0] : 0 <= i < n and 0 <= j < n;
  S2[i, j, k] -> [i, j, 1, k] : 0 <= i < n and 0 <= j < n and 0 <= k < n
}
