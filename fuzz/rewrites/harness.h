/* What the kernels share with harness.c. */
#include <assert.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

enum { SUBSCRIPTS = 5, ARRAYS };
struct pair { void (*source)(void), (*target)(void); int is_real, bytes, is_tuned, is_exact; };

extern const struct pair pairs[];
extern long n, m, k, row_stride, column_stride, tile, section, now[2];
extern char *arrays[ARRAYS];
extern int is_last;

void trace(const void *address, int is_store), forget(const void *address);
void defer(long outer, long inner), digest(const void *memory, long bytes);
void trace_lanes(const void *address, long count, int is_store);
int resume(void);
long positive(long extent);

#define LOAD(place) (trace(&(place), 0), place)
#define STORE(place) trace(&(place), 1), (place)
#define LOADS(pointer, count) (trace_lanes(pointer, count, 0), pointer)
#define STORES(pointer, count) (trace_lanes(pointer, count, 1), pointer)
#define TWO_SECTIONS for (defer(0, 0), defer(1, 0); section = 0, resume();)
#define SECTION if (now[0] == section++)
#define PRIVATE(variable) forget(&variable)
#define ARGUMENTS n, m, k, (void *) arrays[0], (void *) arrays[1], (void *) arrays[2], \
  (void *) arrays[3], (void *) arrays[4], (void *) arrays[SUBSCRIPTS]

/* The library's own would not be traced. */
#define memset(to, byte, count) \
  for (size_t at_ = 0; at_ < (count); at_++) STORE(((char *) (to))[at_]) = byte
#define memcpy(to, from, count) \
  for (size_t at_ = 0; at_ < (count); at_++) STORE(((char *) (to))[at_]) = LOAD(((char *) (from))[at_])
