void matmul(long n, double C[restrict n][n], double A[restrict n][n], double B[restrict n][n]) {
#pragma scop
#pragma omp parallel for
  for (long row = 0; row < n; row++) {
    for (long column = 0; column < n; column++)
      C[row][column] = 0;
    for (long k = 0; k < n; k++)
      for (long column = 0; column < n; column++)
        C[row][column] = C[row][column] + B[k][column] * A[row][k];
  }
#pragma endscop
}
