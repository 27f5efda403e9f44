/* Runs pairs of kernels on equal inputs, and traces their accesses. This file is not instrumented.

   Each line of the input is "PAIR N M K SEED". The answer is a line with one word. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"

enum { MARGIN = 32, SLOTS = 1 << 16, MOST_ACCESSES = 4000000, MANY = -1 };

long n, m, k, now;
char *arrays[ARRAYS];

struct run { unsigned long digest; long first[ARRAYS], last[ARRAYS]; int has_race; };
static struct run run;
static const struct pair *pair;
static long length, accesses;
static sigjmp_buf failure;

/* Whatever a sanitizer or an assertion objects to ends the run, not the process. */
static void fail(int signal) { siglongjmp(failure, 1); }
void __assert_fail(const char *test, const char *file, unsigned line, const char *in) { fail(0); }
#define REPORT(size) \
  void __asan_report_load##size(void) { fail(0); } void __asan_report_store##size(void) { fail(0); }
REPORT(1) REPORT(2) REPORT(4) REPORT(8) REPORT(16) REPORT(_n)

/* A parallel loop defers its iterations, and then resumes them from the last to the first. */
static long deferred[SLOTS], waiting, iteration, loop = 1;
static struct slot { const void *address; long loop, reader, writer; } slots[SLOTS];

void defer(long value) {
  if (waiting == SLOTS) fail(0);
  deferred[waiting++] = value;
}

int resume(void) {
  iteration = waiting;
  if (waiting) now = deferred[--waiting]; else loop++;
  return iteration != 0;
}

static struct slot *slot_of(const void *address) {
  for (unsigned long at = (unsigned long) address * 40503, tries = 0; tries < SLOTS; tries++) {
    struct slot *slot = &slots[(at + tries) % SLOTS];
    if (slot->loop != loop) *slot = (struct slot) {address, loop, 0, 0};
    if (slot->address == address) return slot;
  }
  fail(0);
}

void forget(const void *address) {
  if (iteration) slot_of(address)->reader = slot_of(address)->writer = 0;
}

void trace(const void *address, int is_store) {
  if (++accesses > MOST_ACCESSES) fail(0);
  for (int a = 0; a < ARRAYS; a++) {
    long offset = (const char *) address - arrays[a];
    if (offset < -MARGIN * 8 || offset >= length * 8) continue;
    if (offset < run.first[a]) run.first[a] = offset;
    if (offset > run.last[a]) run.last[a] = offset;
  }
  if (!iteration) return;
  struct slot *slot = slot_of(address);
  if (slot->writer && slot->writer != iteration) run.has_race = 1;
  if (is_store && slot->reader && slot->reader != iteration) run.has_race = 1;
  if (is_store) slot->writer = iteration;
  else slot->reader = slot->reader && slot->reader != iteration ? MANY : iteration;
}

void digest(const void *memory, long bytes) {
  for (const unsigned char *byte = memory; bytes--; byte++)
    run.digest = (run.digest ^ *byte) * 1099511628211;
}

/* A function of another file: it sees an array, and changes it. */
void observe(void *array) {
  trace(array, 1);
  digest(array, 4 * pair->bytes);
  memset(array, 0, pair->bytes);
}

/* Small numbers meet the tests on data. Odd seeds give reals that round. */
static void fill(char *to, long count, int is_real, int bytes, unsigned long *state, int is_odd) {
  for (; count--; to += bytes) {
    *state = *state * 2862933555777941757 + 3037000493;
    long whole = (long) (*state >> 33) % 11 - 3;
    double real = is_odd ? whole + (*state >> 50) / 16411.0 : whole;
    if (!is_real) memcpy(to, &whole, bytes);
    else if (bytes == 4) *(float *) to = real;
    else *(double *) to = real;
  }
}

/* Whether the kernel ran to its end. What it did is in `run`. */
static int completes(void (*kernel)(void), unsigned long seed) {
  unsigned long state = seed;
  char *memory[ARRAYS];
  run = (struct run) {.digest = 1};
  for (int a = 0; a < ARRAYS; a++) {
    int bytes = a == SUBSCRIPTS ? sizeof(int) : pair->bytes;
    memory[a] = malloc((MARGIN + length) * 8);
    arrays[a] = memory[a] + MARGIN * 8;
    fill(arrays[a] - MARGIN * bytes, MARGIN + length, a != SUBSCRIPTS && pair->is_real, bytes,
         &state, seed % 2);
    run.first[a] = length * 8, run.last[a] = -MARGIN * 8 - 1;
  }
  accesses = waiting = iteration = 0, loop++;
  int has_failed = sigsetjmp(failure, 1);
  if (!has_failed) kernel();
  for (int a = 0; a < ARRAYS; a++) {
    if (a != SUBSCRIPTS) digest(arrays[a] - MARGIN * pair->bytes, (MARGIN + length) * pair->bytes);
    free(memory[a]);
  }
  return !has_failed;
}

static const char *outcome(unsigned long seed) {
  if (!completes(pair->source, seed) || run.has_race) return "undefined";
  struct run source = run;
  if (!completes(pair->target, seed)) return "fails";
  if (run.has_race) return "races";
  if (run.digest != source.digest) return "differs";
  for (int a = 0; a < ARRAYS; a++)
    if (run.first[a] < source.first[a] || run.last[a] > source.last[a]) return "strays";
  return "agrees";
}

int main(void) {
  signal(SIGILL, fail), signal(SIGTRAP, fail), signal(SIGFPE, fail), signal(SIGSEGV, fail);
  for (long index, seed; scanf("%ld %ld %ld %ld %ld", &index, &n, &m, &k, &seed) == 5;) {
    pair = &pairs[index];
    length = (labs(n) + 2) * (labs(m) + 2) + labs(k) + MARGIN;
    puts(outcome(seed));
  }
}
