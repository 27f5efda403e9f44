/* What the kernels share with harness.c. */
#include <assert.h>

enum { SUBSCRIPTS = 5, ARRAYS };
struct pair { void (*source)(void), (*target)(void); int is_real, bytes; };

extern const struct pair pairs[];
extern long n, m, k, now;
extern char *arrays[ARRAYS];

void trace(const void *address, int is_store), forget(const void *address), defer(long value);
void digest(const void *memory, long bytes);
int resume(void);

#define LOAD(place) (trace(&(place), 0), place)
#define STORE(place) trace(&(place), 1), (place)
#define PRIVATE(variable) forget(&variable)
#define ARGUMENTS n, m, k, (void *) arrays[0], (void *) arrays[1], (void *) arrays[2], \
  (void *) arrays[3], (void *) arrays[4], (void *) arrays[SUBSCRIPTS]
