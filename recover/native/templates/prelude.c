/* What both a generated kernel and the driver need. MAX_RANK is defined before this text. */

#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef uint64_t word;

struct array {
  enum { REAL, INTEGER, TRUTH, HASH } kind;
  int width, rank, is_output;
  long first[MAX_RANK], count[MAX_RANK], length;
  long least, choices; /* The values of integers, unless `choices` is 0. */
  void *memory;
  void *origin; /* Where the element with all subscripts 0 is, or would be. */
};

/* One-to-one in each argument, so that a difference, once made, is never lost. */
static inline word mix(word state, word value) {
  state = (state * 0x9e3779b97f4a7c15u + value + 1) * 0xd6e8feb86659fd93u;
  return state ^ state >> 32;
}
