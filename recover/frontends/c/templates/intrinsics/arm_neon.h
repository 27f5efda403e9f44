/* Stands in for the compiler's header when recover reads a file, and where the compiler has none.
   It has the types. The intrinsics are defined in frontends/c/vectors/neon.py. */
#ifndef __RECOVER_ARM_NEON_H
#define __RECOVER_ARM_NEON_H
#include <stdint.h>

typedef int __recover_neon;
typedef float float32_t;
typedef double float64_t;

#define __RECOVER_NEON(lane, count, size) \
  typedef lane##_t lane##x##count##_t __attribute__((vector_size(size))); \
  typedef struct { lane##x##count##_t val[2]; } lane##x##count##x2_t; \
  typedef struct { lane##x##count##_t val[3]; } lane##x##count##x3_t; \
  typedef struct { lane##x##count##_t val[4]; } lane##x##count##x4_t;
#define __RECOVER_LANES(lane, few, many) __RECOVER_NEON(lane, few, 8) __RECOVER_NEON(lane, many, 16)
__RECOVER_LANES(int8, 8, 16)
__RECOVER_LANES(int16, 4, 8)
__RECOVER_LANES(int32, 2, 4)
__RECOVER_LANES(int64, 1, 2)
__RECOVER_LANES(uint8, 8, 16)
__RECOVER_LANES(uint16, 4, 8)
__RECOVER_LANES(uint32, 2, 4)
__RECOVER_LANES(uint64, 1, 2)
__RECOVER_LANES(float32, 2, 4)
__RECOVER_LANES(float64, 1, 2)

#ifdef __RECOVER_PROTOTYPES
__RECOVER_PROTOTYPES
#endif
#endif
