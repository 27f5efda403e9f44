/* What the kernels share with harness.c. */
#include <assert.h>
#include <stdlib.h>

enum { SUBSCRIPTS = 5, ARRAYS };
struct pair { void (*source)(void), (*target)(void); int is_real, bytes; };

extern const struct pair pairs[];
extern long n, m, k, now[2];
extern char *arrays[ARRAYS];
extern int is_last;

void trace(const void *address, int is_store), forget(const void *address);
void defer(long outer, long inner), digest(const void *memory, long bytes);
int resume(void);
long positive(long extent);

#define LOAD(place) (trace(&(place), 0), place)
#define STORE(place) trace(&(place), 1), (place)
#define PRIVATE(variable) forget(&variable)
#define ARGUMENTS n, m, k, (void *) arrays[0], (void *) arrays[1], (void *) arrays[2], \
  (void *) arrays[3], (void *) arrays[4], (void *) arrays[SUBSCRIPTS]

/* The library's own would not be traced. */
#define memset(to, byte, count) \
  for (size_t b = 0; b < (count); b++) STORE(((char *) (to))[b]) = byte
#define memcpy(to, from, count) \
  for (size_t b = 0; b < (count); b++) STORE(((char *) (to))[b]) = LOAD(((char *) (from))[b])
