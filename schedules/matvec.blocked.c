void matvec(int n, int m, double y[n], double A[n][m], double x[m]) {
  for (int jj = 0; jj < m; jj += 64)
    for (int i = 0; i < n; i++)
      for (int j = jj; j < m && j <= jj + 64; j++)
        y[i] += A[i][j] * x[j];
}
