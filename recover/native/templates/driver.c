/* Fills arrays with seeded data, runs a kernel on them, and says what came of it.

   Standard input: the kind of data, the number of runs, the array to dump or -1, the parameters,
   and for each array the first value and the count of each subscript.
   Standard output: the seconds of each run on one line; then for each array that the kernel
   writes, a digest of its bits and how many of its values are not finite.
   The dump goes to the file named by the argument, two 64-bit words for each element.

   What precedes this text defines PARAMETERS, ARRAYS, the table `arrays`, and `launch`. */

static void report(const struct array *array, FILE *dump) {
  printf("%llx %ld\n", (unsigned long long)digest_of(array, dump), count_not_finite(array));
}

static void allocate(struct array *array) {
  long start = take_shape(array);
  if (posix_memalign(&array->memory, 64, array->length * array->width)) {
    fputs("out of memory\n", stderr);
    exit(1);
  }
  array->origin = (void *)((uintptr_t)array->memory - start * array->width);
}

int main(int word_count, char **words) {
  enum data data = take();
  long runs = take(), dumped = take(), sizes[PARAMETERS + 1];
  for (int p = 0; p < PARAMETERS; p++) sizes[p] = take();
  for (int a = 0; a < ARRAYS; a++) allocate(&arrays[a]);
  long longest = longest_extent(arrays, ARRAYS);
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
