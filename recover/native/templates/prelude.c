/* What both a generated kernel and the harness need. */

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

typedef uint64_t word;

/* One-to-one in each argument, so that a difference, once made, is never lost. */
static inline word mix(word state, word value) {
  state = (state * 0x9e3779b97f4a7c15u + value + 1) * 0xd6e8feb86659fd93u;
  return state ^ state >> 32;
}
