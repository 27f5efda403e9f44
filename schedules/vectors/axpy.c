/* Wrong: the last vector may run past the end. */

typedef float four __attribute__((vector_size(16), aligned(4)));

void axpy(int n, float a, const float *x, float *y) {
  for (int i = 0; i < n; i += 4)
    *(four *)&y[i] += a * *(const four *)&x[i];
}
