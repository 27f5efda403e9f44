/* A matrix product that sums in a scalar. */

void dot(int n, double C[restrict n][n], double A[restrict n][n], double B[restrict n][n])
{
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double s = 0;
      for (int k = 0; k < n; k++)
        s += A[i][k] * B[k][j];
      C[i][j] = s;
    }
}
