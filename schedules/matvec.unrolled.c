void matvec(int n, int m, double y[n], double A[n][m], double x[m]) {
  for (int i = 0; i < n; i++) {
    for (int j = 0; j + 1 < m; j += 2)
      y[i] += A[i][j] * x[j] + A[i][j + 1] * x[j + 1];
    if (m % 2)
      y[i] += A[i][m - 1] * x[m - 1];
  }
}
