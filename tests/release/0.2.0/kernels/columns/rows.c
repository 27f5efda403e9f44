void columns(int n, int m, double sum[m], double A[n][m]) {
  for (int i = 0; i < n; i++)
#pragma omp simd
    for (int j = 0; j < m; j++)
      sum[j] += A[i][j];
}
