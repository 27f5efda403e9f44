#include <immintrin.h>

void axpy(int n, float a, const float *x, float *y) {
  const __m256 factor = _mm256_set1_ps(a);
  int i = 0;
  for (; i + 8 <= n; i += 8) {
    __m256 product = _mm256_mul_ps(factor, _mm256_loadu_ps(x + i));
    _mm256_store_ps(y + i, _mm256_add_ps(_mm256_load_ps(y + i), product));
  }
  for (; i < n; i++)
    y[i] += a * x[i];
}
