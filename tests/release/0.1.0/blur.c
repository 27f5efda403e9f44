void blur(int n, int m, double A[n][m], double B[n][m]) {
  for (int i = 1; i < n; i++)
    for (int j = 0; j < m; j++)
      A[i][j] = 0.5 * (A[i - 1][j] + B[i][j]);
  for (int i = 1; i < n; i++)
    for (int j = 0; j < m; j++)
      B[i][j] -= A[i][j];
}
