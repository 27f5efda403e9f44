void columns(int n, int m, double sum[m], double A[n][m]) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++)
      sum[j] += A[i][j];
}
