{
  S1[i, j] -> [0, i, j, 0, 0, 0, 0];
  S2[i, j, k] -> [1, floor(i/32), floor(j/32), floor(k/32), i mod 32, k mod 32, j mod 32]
}
