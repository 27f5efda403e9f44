/* Stands in for the compiler's headers when recover reads a file. It has the types and the macros.
   The intrinsics are defined in frontends/c/vectors/x86, and need no declarations. */
#ifndef __RECOVER_IMMINTRIN_H
#define __RECOVER_IMMINTRIN_H
#include <stdlib.h>

typedef int __recover_x86;

#define __RECOVER_VECTOR(lane, name, size) \
  typedef lane name __attribute__((vector_size(size), aligned(size), may_alias)); \
  typedef lane name##_u __attribute__((vector_size(size), aligned(1), may_alias));
#define __RECOVER_VECTORS(name, size) \
  __RECOVER_VECTOR(float, name, size) \
  __RECOVER_VECTOR(double, name##d, size) \
  __RECOVER_VECTOR(long long, name##i, size)
__RECOVER_VECTORS(__m128, 16)
__RECOVER_VECTORS(__m256, 32)
__RECOVER_VECTORS(__m512, 64)
__RECOVER_VECTOR(int, __m64, 8)
typedef float __v4sf __attribute__((vector_size(16)));
typedef float __v8sf __attribute__((vector_size(32)));
typedef double __v2df __attribute__((vector_size(16)));
typedef double __v4df __attribute__((vector_size(32)));
typedef int __v4si __attribute__((vector_size(16)));
typedef int __v8si __attribute__((vector_size(32)));
typedef unsigned char __mmask8;
typedef unsigned short __mmask16;
typedef unsigned int __mmask32;
typedef unsigned long long __mmask64;

void *_mm_malloc(size_t size, size_t alignment);
void _mm_free(void *memory);
void _mm_prefetch(const void *address, int hint);

static inline unsigned _bzhi_u32(unsigned bits, unsigned count) {
  int low = count % 256;
  return low < 32 ? bits & ((1u << low) - 1) : bits;
}

#define _MM_SHUFFLE(d, c, b, a) (((d) << 6) | ((c) << 4) | ((b) << 2) | (a))
#define _MM_SHUFFLE2(b, a) (((b) << 1) | (a))
#define _MM_EXTRACT_FLOAT(to, vector, lane) { (to) = ((__m128)(vector))[lane]; }
#define _MM_TRANSPOSE4_PS(a, b, c, d) \
  do { \
    __m128 __a = (a), __b = (b), __c = (c), __d = (d); \
    (a) = _mm_setr_ps(__a[0], __b[0], __c[0], __d[0]); \
    (b) = _mm_setr_ps(__a[1], __b[1], __c[1], __d[1]); \
    (c) = _mm_setr_ps(__a[2], __b[2], __c[2], __d[2]); \
    (d) = _mm_setr_ps(__a[3], __b[3], __c[3], __d[3]); \
  } while (0)
#define _cvtu32_mask8(bits) ((__mmask8)(bits))
#define _cvtu32_mask16(bits) ((__mmask16)(bits))
#define _cvtu32_mask32(bits) ((__mmask32)(bits))
#define _cvtu64_mask64(bits) ((__mmask64)(bits))
#define _mm512_int2mask(bits) ((__mmask16)(bits))

#define _MM_HINT_NTA 0x0
#define _MM_HINT_T2 0x1
#define _MM_HINT_T1 0x2
#define _MM_HINT_T0 0x3
#define _MM_HINT_ET1 0x6
#define _MM_HINT_ET0 0x7

#define _MM_FROUND_TO_NEAREST_INT 0x0
#define _MM_FROUND_TO_NEG_INF 0x1
#define _MM_FROUND_TO_POS_INF 0x2
#define _MM_FROUND_TO_ZERO 0x3
#define _MM_FROUND_CUR_DIRECTION 0x4
#define _MM_FROUND_RAISE_EXC 0x0
#define _MM_FROUND_NO_EXC 0x8

#define _MM_CMPINT_EQ 0x0
#define _MM_CMPINT_LT 0x1
#define _MM_CMPINT_LE 0x2
#define _MM_CMPINT_NE 0x4
#define _MM_CMPINT_NLT 0x5
#define _MM_CMPINT_GE 0x5
#define _MM_CMPINT_NLE 0x6
#define _MM_CMPINT_GT 0x6

#define _CMP_EQ_OQ 0x00
#define _CMP_LT_OS 0x01
#define _CMP_LE_OS 0x02
#define _CMP_UNORD_Q 0x03
#define _CMP_NEQ_UQ 0x04
#define _CMP_NLT_US 0x05
#define _CMP_NLE_US 0x06
#define _CMP_ORD_Q 0x07
#define _CMP_EQ_UQ 0x08
#define _CMP_NGE_US 0x09
#define _CMP_NGT_US 0x0a
#define _CMP_FALSE_OQ 0x0b
#define _CMP_NEQ_OQ 0x0c
#define _CMP_GE_OS 0x0d
#define _CMP_GT_OS 0x0e
#define _CMP_TRUE_UQ 0x0f
#define _CMP_EQ_OS 0x10
#define _CMP_LT_OQ 0x11
#define _CMP_LE_OQ 0x12
#define _CMP_UNORD_S 0x13
#define _CMP_NEQ_US 0x14
#define _CMP_NLT_UQ 0x15
#define _CMP_NLE_UQ 0x16
#define _CMP_ORD_S 0x17
#define _CMP_EQ_US 0x18
#define _CMP_NGE_UQ 0x19
#define _CMP_NGT_UQ 0x1a
#define _CMP_FALSE_OS 0x1b
#define _CMP_NEQ_OS 0x1c
#define _CMP_GE_OQ 0x1d
#define _CMP_GT_OQ 0x1e
#define _CMP_TRUE_US 0x1f
#endif
