/* Runs pairs of kernels on equal inputs, and traces their accesses. This file is not instrumented.

   Each line of the input is a pair's number and an Input of oracle.py. The answer is a line with
   the words of that file. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "harness.h"
#undef memset
#undef memcpy

enum { MARGIN = 32, SLOTS = 1 << 16, MOST_ACCESSES = 1000000, MANY = -1 };

long n, m, k, row_stride, column_stride, tile, section, now[2];
char *arrays[ARRAYS];
int is_last;

struct run { unsigned long digest; long first[ARRAYS], last[ARRAYS]; int races, overflows; };
static struct run run;
static const struct pair *pair;
static long length, accesses;
static sigjmp_buf failure;

/* Whatever a sanitizer or an assertion objects to ends the run, not the process. */
static void fail(int signal) { siglongjmp(failure, 1); }
void __assert_fail(const char *test, const char *file, unsigned line, const char *in) { fail(0); }
void __ubsan_handle_divrem_overflow(void *at, void *left, void *right) { fail(0); }
#define REPORT(size) \
  void __asan_report_load##size(void) { fail(0); } void __asan_report_store##size(void) { fail(0); }
REPORT(1) REPORT(2) REPORT(4) REPORT(8) REPORT(16) REPORT(_n)
#define OVERFLOW(name) void __ubsan_handle_##name##_overflow() { run.overflows = 1; }
OVERFLOW(add) OVERFLOW(sub) OVERFLOW(mul) OVERFLOW(negate) OVERFLOW(float_cast)
const char *__asan_default_options(void) {
  return "detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=8:"
         "quarantine_size_mb=1:malloc_context_size=0:log_path=sanitizer";
}

long positive(long extent) {
  if (extent < 1 || extent > SLOTS) fail(0);
  return extent;
}

/* A parallel loop defers its iterations, and then resumes them from the last to the first. */
static long deferred[SLOTS][2], waiting, iteration, loop = 1;
static struct slot { const void *address; long loop, reader, writer; } slots[SLOTS];

void defer(long outer, long inner) {
  if (waiting == SLOTS) fail(0);
  deferred[waiting][0] = outer, deferred[waiting++][1] = inner;
}

int resume(void) {
  is_last = !iteration, iteration = waiting;
  if (waiting) memcpy(now, deferred[--waiting], sizeof now); else loop++;
  return iteration != 0;
}

static struct slot *slot_of(const void *address) {
  for (unsigned long at = (unsigned long) address * 40503, tries = 0; tries < 999; tries++) {
    struct slot *slot = &slots[(at + tries) % SLOTS];
    if (slot->loop != loop) *slot = (struct slot) {address, loop, 0, 0};
    if (slot->address == address) return slot;
  }
  fail(0);
}

void forget(const void *address) {
  if (iteration) slot_of(address)->reader = slot_of(address)->writer = 0;
}

static int bytes_of(int array) { return array == SUBSCRIPTS ? sizeof(int) : pair->bytes; }

void trace(const void *address, int is_store) {
  int is_argument = 0;
  if (++accesses > MOST_ACCESSES) fail(0);
  for (int a = 0; a < ARRAYS; a++) {
    unsigned long offset = (const char *) address - arrays[a] + MARGIN * bytes_of(a);
    if (offset >= (MARGIN + length) * bytes_of(a)) continue;
    long index = offset / bytes_of(a);
    is_argument = 1;
    if (index < run.first[a]) run.first[a] = index;
    if (index > run.last[a]) run.last[a] = index;
  }
  /* The sections of a tuned kernel store to no local but their own. */
  if (!iteration || (pair->is_tuned && !is_argument)) return;
  struct slot *slot = slot_of(address);
  if (slot->writer && slot->writer != iteration) run.races = 1;
  if (is_store && slot->reader && slot->reader != iteration) run.races = 1;
  if (is_store) slot->writer = iteration;
  else slot->reader = slot->reader && slot->reader != iteration ? MANY : iteration;
}

void trace_lanes(const void *address, long count, int is_store) {
  while (count-- > 0) trace((const char *) address + count * pair->bytes, is_store);
}

void digest(const void *memory, long bytes) {
  for (const unsigned char *byte = memory; bytes--; byte++)
    run.digest = (run.digest ^ *byte) * 1099511628211;
}

/* Functions of another file. One sees a number, and one sees an array and changes it. */
void note(long number) { digest(&number, sizeof number); }

void observe(void *array) {
  trace(array, 1);
  digest(array, 4 * pair->bytes);
  memset(array, 0, pair->bytes);
}

/* Small numbers meet the tests on data, and wide ones the limits of narrow types and of double.
   Powers of two keep all sums and quotients exact. */
static void fill(char *to, int array, unsigned long *state, unsigned long seed) {
  static const long widths[] = {11, 11, 11, 5, 601, 70001, 1L << 40, 1L << 58};
  int bytes = bytes_of(array), is_real = array != SUBSCRIPTS && pair->is_real;
  long width = array == SUBSCRIPTS ? 11 : widths[seed / 2 % 8];
  for (long count = MARGIN + length; count--; to += bytes) {
    *state = *state * 2862933555777941757 + 3037000493;
    long whole = (long) (*state >> (width > 1L << 40 ? 4 : 20)) % width - width / 3;
    double real = seed % 2 ? whole + (*state >> 50) / 16411.0 : whole;
    if (pair->is_exact) real = (1 << (*state >> 40) % 3) * (*state >> 63 ? -1 : 1);
    if (!is_real) memcpy(to, &whole, bytes);
    else if (bytes == 4) *(float *) to = real;
    else *(double *) to = real;
  }
}

/* Regrouping may change the sign of a zero. */
static void forget_signs(char *at) {
  for (long count = MARGIN + length; count--; at += pair->bytes)
    if (pair->bytes == 4) *(float *) at += 0.0f;
    else *(double *) at += 0.0;
}

/* Whether the kernel ran to its end. What it did is in `run`. */
static int completes(void (*kernel)(void), unsigned long seed) {
  unsigned long state = seed;
  char *block[ARRAYS], *memory[ARRAYS];
  run = (struct run) {.digest = 1};
  for (int a = 0; a < ARRAYS; a++) {
    /* Two runs in three of a tuned kernel have arrays that are not aligned for its vectors. */
    long shift = pair->is_tuned && seed % 3 ? (seed / 3 + a) % 8 * bytes_of(a) : 0;
    if (posix_memalign((void **) &block[a], 64, shift + (MARGIN + length) * bytes_of(a))) exit(1);
    memory[a] = block[a] + shift;
    arrays[a] = memory[a] + MARGIN * bytes_of(a);
    fill(memory[a], a, &state, seed);
    run.first[a] = MARGIN + length, run.last[a] = -1;
  }
  accesses = waiting = iteration = 0, loop++;
  int has_failed = sigsetjmp(failure, 1);
  if (!has_failed) kernel();
  for (int a = 0; a < ARRAYS; a++) {
    if (pair->is_exact && a != SUBSCRIPTS) forget_signs(memory[a]);
    digest(memory[a], (MARGIN + length) * bytes_of(a));
    free(block[a]);
  }
  return !has_failed;
}

static void compare(unsigned long seed) {
  if (!completes(pair->source, seed) || run.overflows) {
    printf("undefined");
    return;
  }
  struct run source = run;
  if (!completes(pair->target, seed)) printf("fails ");
  else if (run.digest != source.digest) printf("differs ");
  if (run.races) printf("races ");
  if (run.overflows) printf("overflows ");
  for (int a = 0; a < ARRAYS; a++)
    if (run.first[a] < source.first[a] || run.last[a] > source.last[a]) printf("strays ");
}

int main(void) {
  signal(SIGFPE, fail), signal(SIGSEGV, fail), signal(SIGBUS, fail), signal(SIGABRT, fail);
  for (long index, seed; scanf("%ld %ld %ld %ld %ld %ld %ld %ld", &index, &n, &m, &k, &seed,
                               &row_stride, &column_stride, &tile) == 8;) {
    pair = &pairs[index];
    length = (labs(n) + 2) * (labs(m) + 2) + labs(k) + MARGIN;
    if (pair->is_tuned)
      length += labs(k) * (labs(n) + labs(m)) + labs(n * row_stride) + labs(m * column_stride);
    compare(seed);
    puts("");
  }
}
