/* Halves a block of a matrix whose rows are `ld` apart. */

void halve(int rows, int cols, float *a, int ld)
{
  for (int c = 0; c < cols; c++)
    for (int r = 0; r < rows; r++)
      a[r * ld + c] *= 0.5f;
}
