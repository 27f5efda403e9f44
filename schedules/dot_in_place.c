/* The product of dot.c, summed in its result with the loops j and k swapped. */

void dot(int n, double C[restrict n][n], double A[restrict n][n], double B[restrict n][n])
{
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++)
      C[i][j] = 0;
    for (int k = 0; k < n; k++) {
      const double a = A[i][k];
      for (int j = 0; j < n; j++)
        C[i][j] += a * B[k][j];
    }
  }
}
