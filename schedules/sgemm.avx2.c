#include <immintrin.h>
#include <string.h>

static void micro_kernel(int kb, const float *a, int lda, const float *panel, float *c, int ldc) {
  __m256 sum[4];
  for (int r = 0; r < 4; r++)
    sum[r] = _mm256_loadu_ps(c + r * ldc);
  for (int p = 0; p < kb; p++) {
    __m256 b = _mm256_load_ps(panel + 8 * p);
    for (int r = 0; r < 4; r++)
      sum[r] = _mm256_fmadd_ps(_mm256_set1_ps(a[r * lda + p]), b, sum[r]);
  }
  for (int r = 0; r < 4; r++)
    _mm256_storeu_ps(c + r * ldc, sum[r]);
}

void sgemm(int m, int n, int k, const float *A, const float *B, float *C) {
  _Alignas(32) float panel[256 * 8];
  int m4 = m - m % 4, n8 = n - n % 8;
  for (int p0 = 0; p0 < k; p0 += 256) {
    int kb = k - p0 < 256 ? k - p0 : 256;
    for (int j = 0; j < n8; j += 8) {
      for (int p = 0; p < kb; p++)
        memcpy(panel + 8 * p, B + (p0 + p) * n + j, 8 * sizeof(float));
      for (int i = 0; i < m4; i += 4)
        micro_kernel(kb, A + i * k + p0, k, panel, C + i * n + j, n);
    }
  }
  for (int i = 0; i < m; i++)
    for (int j = i < m4 ? n8 : 0; j < n; j++)
      for (int p = 0; p < k; p++)
        C[i * n + j] += A[i * k + p] * B[p * n + j];
}
