void matvec(int n, int m, double y[n], double A[n][m], double x[m]) {
  for (int i = 0; i < n; i += 2)
    for (int j = 0; j < m; j++) {
      y[i] += A[i][j] * x[j];
      y[i + 1] += A[i + 1][j] * x[j];
    }
}
