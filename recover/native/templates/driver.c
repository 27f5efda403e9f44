/* Fills arrays with seeded data, runs a kernel on them, and says what came of it.

   Standard input: the kind of data, the number of runs, the array to dump or -1, the parameters,
   and for each array the first value and the count of each subscript.
   Standard output: the seconds of each run on one line; then for each array that the kernel
   writes, a digest of its bits and how many of its values are not finite.
   The dump goes to the file named by the argument, two 64-bit words for each element.

   What precedes this text defines PARAMETERS, ARRAYS, the table `arrays`, and `launch`. */

enum data { SIGNED, POSITIVE, HEAVY_DIAGONAL, SMALL, NEAR_ONE };

static long take(void) {
  long number;
  if (scanf("%ld", &number) != 1) exit(2);
  return number;
}

static double real_value(enum data data, word random, int on_diagonal, long longest) {
  double unit = (double)(random >> 11) / 9007199254740992.0;
  switch (data) {
  case SIGNED: return 2 * unit - 1;
  case POSITIVE: return 0.1 + 0.9 * unit;
  case HEAVY_DIAGONAL: return on_diagonal + (0.1 + 0.9 * unit) / (2 * longest);
  case SMALL: return (0.1 + 0.9 * unit) / (8 * longest);
  default: return 1 + (unit - 0.5) / (4 * longest);
  }
}

/* Never 0, which a kernel might divide by, and few enough in narrow types for values to meet. */
static word integer_value(const struct array *array, word random) {
  if (array->kind == HASH) return random;
  if (array->kind == TRUTH) return random & 1;
  return 1 + random % (array->width == 1 ? 4 : 997);
}

static int is_on_diagonal(const struct array *array, long k) {
  int last = array->rank - 1;
  if (last < 1) return 0;
  long row = k / array->count[last] % array->count[last - 1], column = k % array->count[last];
  return row + array->first[last - 1] == column + array->first[last];
}

static void fill(struct array *array, enum data data, word seed, long longest) {
  for (long k = 0; k < array->length; k++) {
    word random = mix(seed, k);
    if (array->kind == REAL) {
      double value = real_value(data, random, is_on_diagonal(array, k), longest);
      if (array->width == sizeof(float)) ((float *)array->memory)[k] = (float)value;
      else if (array->width == sizeof(double)) ((double *)array->memory)[k] = value;
      else ((long double *)array->memory)[k] = value;
    } else {
      word value = integer_value(array, random);
      if (array->width == 1) ((uint8_t *)array->memory)[k] = (uint8_t)value;
      else if (array->width == 2) ((uint16_t *)array->memory)[k] = (uint16_t)value;
      else if (array->width == 4) ((uint32_t *)array->memory)[k] = (uint32_t)value;
      else memcpy((word *)array->memory + k, &value, sizeof value);
    }
  }
}

/* The bits of an element; the second word has what a long double adds to a double.
   All NaNs count as one, since the sign of a NaN depends on the compiler. Returns 1 if finite. */
static int bits(const struct array *array, long k, word words[2]) {
  words[0] = words[1] = 0;
  if (array->kind != REAL) {
    if (array->width == 1) words[0] = ((uint8_t *)array->memory)[k];
    else if (array->width == 2) words[0] = ((uint16_t *)array->memory)[k];
    else if (array->width == 4) words[0] = ((uint32_t *)array->memory)[k];
    else memcpy(words, (word *)array->memory + k, sizeof(word));
    return 1;
  }
  double parts[2] = {0, 0};
  if (array->width == sizeof(float)) parts[0] = ((float *)array->memory)[k];
  else if (array->width == sizeof(double)) parts[0] = ((double *)array->memory)[k];
  else {
    long double value = ((long double *)array->memory)[k];
    parts[0] = (double)value;
    if (isfinite(parts[0])) parts[1] = (double)(value - parts[0]);
  }
  if (isnan(parts[0])) parts[0] = NAN;
  memcpy(words, parts, sizeof parts);
  return isfinite(parts[0]) != 0;
}

static void report(const struct array *array, FILE *dump) {
  word digest = 0, words[2];
  long not_finite = 0;
  for (long k = 0; k < array->length; k++) {
    not_finite += !bits(array, k, words);
    digest = mix(mix(digest, words[0]), words[1]);
    if (dump) fwrite(words, sizeof words, 1, dump);
  }
  printf("%llx %ld\n", (unsigned long long)digest, not_finite);
  if (dump && (ferror(dump) || fclose(dump))) {
    perror("cannot write the values");
    exit(1);
  }
}

static void allocate(struct array *array) {
  long start = 0;
  array->length = 1;
  for (int d = 0; d < array->rank; d++) {
    array->first[d] = take();
    array->count[d] = take();
    array->length *= array->count[d];
    start = start * array->count[d] + array->first[d];
  }
  if (posix_memalign(&array->memory, 64, array->length * array->width)) {
    fputs("out of memory\n", stderr);
    exit(1);
  }
  array->origin = (void *)((uintptr_t)array->memory - start * array->width);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(int word_count, char **words) {
  enum data data = take();
  long runs = take(), dumped = take(), longest = 1, sizes[PARAMETERS + 1];
  for (int p = 0; p < PARAMETERS; p++) sizes[p] = take();
  for (int a = 0; a < ARRAYS; a++) {
    allocate(&arrays[a]);
    for (int d = 0; d < arrays[a].rank; d++)
      if (arrays[a].count[d] > longest) longest = arrays[a].count[d];
  }
  while (runs--) {
    for (int a = 0; a < ARRAYS; a++) fill(&arrays[a], data, mix(data, a), longest);
    double start = now();
    launch(sizes);
    printf("%.9f ", now() - start);
  }
  printf("\n");
  for (int a = 0; a < ARRAYS; a++) {
    FILE *dump = a == dumped && word_count > 1 ? fopen(words[1], "wb") : NULL;
    if (a == dumped && !dump) {
      perror("cannot write the values");
      return 1;
    }
    if (arrays[a].is_output) report(&arrays[a], dump);
  }
  return 0;
}
