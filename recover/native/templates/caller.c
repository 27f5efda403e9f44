/* Calls a user's function once on seeded data, and says what came of it.

   Arguments: the shared library that has the function, the start of the names of dumps, and for
   each array "-", or a digest. An array that ends up with another digest is dumped.
   Standard input: the kind of data, its seed, a seed to nudge it or 0, a seed for the guard zones, a
   limit in seconds of processor time, whether threads doze, and the number of arrays. Then for each
   its kind, width, least integer, choices of integers and rank, and each subscript's range.
   Standard output: "called", and the seconds that took. For each array a digest, how many values
   changed, how many of those are not finite, and the offset of a store outside it, or "-". */

#include <float.h>
#include <sys/mman.h>
#include <sys/time.h>

/* Around an array lie bytes of data that must stay, and then addresses that fault. */
enum { GUARD = 1 << 14, FENCE = 1 << 26 };

static void allocate_guarded(struct array *array) {
  long start = take_array(array), open = bytes(array) + 2 * GUARD;
  char *fenced = mmap(NULL, open + 2 * FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (fenced == MAP_FAILED || mprotect(fenced + FENCE, open, PROT_READ | PROT_WRITE))
    needed(NULL, "out of memory");
  array->memory = fenced + FENCE + GUARD;
  array->origin = (void *)((uintptr_t)array->memory - start * array->width);
}

static void fill_guards(const struct array *array, word seed) {
  struct array guard = {array->kind, array->width, .length = GUARD / array->width};
  guard.memory = (char *)array->memory - GUARD;
  fill(&guard, POSITIVE, mix(seed, 0), 1);
  guard.memory = (char *)array->memory + bytes(array);
  fill(&guard, POSITIVE, mix(seed, 1), 1);
}

/* A copy of the elements and of the guard zones around them. */
static struct array snapshot(const struct array *array) {
  struct array copy = *array;
  long size = bytes(array) + 2 * GUARD;
  char *memory = needed(malloc(size), "out of memory");
  copy.memory = (char *)memcpy(memory, (char *)array->memory - GUARD, size) + GUARD;
  return copy;
}

static int has_changed(const struct array *array, const struct array *old, long k, long count) {
  long at = k * array->width;
  return memcmp((char *)array->memory + at, (char *)old->memory + at, count * array->width) != 0;
}

/* Prints the store that is nearest to the array. */
static void report_guards(const struct array *array, const struct array *old, FILE *out) {
  long reach = GUARD / array->width;
  if (has_changed(array, old, -reach, reach) || has_changed(array, old, array->length, reach))
    for (long step = 0;; step++) {
      long k = step % 2 ? -1 - step / 2 : array->length + step / 2;
      if (has_changed(array, old, k, 1)) {
        fprintf(out, "%ld\n", k);
        return;
      }
    }
  fputs("-\n", out);
}

/* Changes each real in its last bits. */
static void nudge(const struct array *array, word seed) {
  for (long k = 0; array->kind == REAL && k < array->length; k++) {
    int steps = (int)(mix(seed, k) % 9) - 4;
    if (array->width == sizeof(float)) ((float *)array->memory)[k] *= 1 + steps * FLT_EPSILON;
    else if (array->width == sizeof(double)) ((double *)array->memory)[k] *= 1 + steps * DBL_EPSILON;
    else ((long double *)array->memory)[k] *= 1 + steps * DBL_EPSILON;
  }
}

/* Coarse data is full of zeros, and `0 + x` differs from `x` in nothing but their sign. */
static void unsign_zeros(const struct array *array) {
  for (long k = 0; array->kind == REAL && k < array->length; k++)
    if (array->width == sizeof(float)) ((float *)array->memory)[k] += 0.0f;
    else if (array->width == sizeof(double)) ((double *)array->memory)[k] += 0.0;
    else ((long double *)array->memory)[k] += 0.0L;
}

static void dump(const struct array *array, const char *start, int number) {
  char path[strlen(start) + 16];
  sprintf(path, "%s.%d", start, number);
  digest_of(array, needed(fopen(path, "wb"), "cannot write the values"));
}

/* Returns the digest. */
static word report(const struct array *array, const struct array *old, FILE *out) {
  word digest = digest_of(array, NULL), words[2];
  long changed = 0, not_finite = 0;
  for (long k = 0; k < array->length; k++)
    if (has_changed(array, old, k, 1)) changed++, not_finite += !bits(array, k, words);
  fprintf(out, "%llx %ld %ld ", (unsigned long long)digest, changed, not_finite);
  report_guards(array, old, out);
  return digest;
}

int main(int word_count, char **words) {
  enum data data = take();
  long seed = take(), nudge_seed = take(), guard_seed = take(), seconds = take();
  dozes = take();
  long count = take(), *counts[count];
  struct array arrays[count], old[count];
  void *origins[count];
  for (int a = 0; a < count; a++) allocate_guarded(&arrays[a]);
  for (int a = 0; a < count; a++) {
    fill(&arrays[a], data, mix(mix(seed, data), a), longest_extent(arrays, count));
    if (nudge_seed) nudge(&arrays[a], mix(nudge_seed, a));
    fill_guards(&arrays[a], mix(guard_seed, a));
    origins[a] = arrays[a].origin;
    counts[a] = arrays[a].count;
  }
  FILE *out = prepare_process();
  struct library library = load(words[1]);
  library.prepare(origins, counts);
  for (int a = 0; a < count; a++) old[a] = snapshot(&arrays[a]);

  fputs("called\n", out);
  fflush(out);
  int errors = dup(STDERR_FILENO);
  dup2(STDOUT_FILENO, STDERR_FILENO);
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {seconds, 0}}, NULL);
  clock_t start = clock();
  library.call(origins, counts);
  setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);

  dup2(errors, STDERR_FILENO);
  fprintf(out, "%f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
  for (int a = 0; a < count && data == COARSE; a++) unsign_zeros(&arrays[a]);
  for (int a = 0; a < count; a++) {
    word digest = report(&arrays[a], &old[a], out);
    const char *usual = words[3 + a];
    if (*usual != '-' && digest != strtoull(usual, NULL, 16)) dump(&arrays[a], words[2], a);
  }
  _exit(fclose(out) != 0);
}
