/* What the programs that call a user's function share. */

#include <dlfcn.h>
#include <sys/resource.h>
#include <unistd.h>

enum { STACK = 96 << 20 };

typedef void entry(void **origins, long **counts);

struct library {
  entry *prepare, *call;
};

static void *needed(void *result, const char *cause) {
  if (result) return result;
  fprintf(stderr, "%s\n", cause ? cause : dlerror());
  exit(2);
}

static long bytes(const struct array *array) { return array->length * array->width; }

/* Returns the first element's offset. */
static long take_array(struct array *array) {
  array->kind = take();
  array->width = take();
  array->least = take();
  array->choices = take();
  array->rank = take();
  return take_shape(array);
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
  void *library = needed(dlopen(path, RTLD_NOW), NULL);
  return (struct library){(entry *)needed(dlsym(library, "recover_prepare"), NULL),
                          (entry *)needed(dlsym(library, "recover_call"), NULL)};
}
