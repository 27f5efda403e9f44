/* What a call and a timing share: the arrays that standard input describes, and the library. */

#include <dlfcn.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { STACK = 96 << 20 };

/* For each array, `origins` has the address at which all subscripts are 0. `shapes` has the count
   of each subscript, and then the first value of each. */
typedef void entry(void **origins, long **shapes);

struct library {
  entry *prepare, *call;
  const char *probes;
};

static void *needed(void *result, const char *cause) {
  if (result) return result;
  fprintf(stderr, "%s\n", cause ? cause : dlerror());
  exit(2);
}

static long take(void) {
  long number;
  if (scanf("%ld", &number) != 1) exit(2);
  return number;
}

static void take_array(struct array *array) {
  array->kind = take();
  array->width = take();
  if (!array->width) array->width = sizeof(long double);
  array->least = take();
  array->choices = take();
  array->shift = take();
  array->is_null = take();
  array->is_watched = take();
  array->rank = take();
  array->count = needed(calloc(2 * array->rank + 1, sizeof(long)), "out of memory");
  array->first = array->count + array->rank;
  array->length = 1;
  for (int d = 0; d < array->rank; d++) {
    array->first[d] = take();
    array->length *= array->count[d] = take();
  }
}

static long bytes(const struct array *array) { return array->length * array->width; }

static void *origin(const struct array *array) {
  long start = 0;
  for (int d = 0; d < array->rank; d++) start = start * array->count[d] + array->first[d];
  return array->is_null ? NULL : (void *)((uintptr_t)array->memory - start * array->width);
}

static void set_limit(int resource, rlim_t wanted) {
  struct rlimit limit;
  getrlimit(resource, &limit);
  limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
  setrlimit(resource, &limit);
}

/* Returns the stream for results: whatever the function prints must not pass for them. */
static FILE *prepare_process(void) {
  set_limit(RLIMIT_STACK, STACK);
  set_limit(RLIMIT_CORE, 0);
  FILE *out = needed(fdopen(dup(STDOUT_FILENO), "w"), "cannot write the results");
  needed(freopen("/dev/null", "w", stdout), "cannot open /dev/null");
  return out;
}

static struct library load(const char *path) {
  void *library = needed(dlopen(path, RTLD_NOW | RTLD_LOCAL), NULL);
  struct library loaded = {(entry *)needed(dlsym(library, "recover_prepare"), NULL),
                           (entry *)needed(dlsym(library, "recover_call"), NULL)};
  loaded.probes = dlsym(library, "recover_probes");
  return loaded;
}
