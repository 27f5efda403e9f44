double A[400][400], B[400][400];

void scale(void) {
  for (int j = 0; j < 400; j++)
    for (int i = 0; i < 400; i++)
      B[i][j] = 2 * A[i][j];
}
