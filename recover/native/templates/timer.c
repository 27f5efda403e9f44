/* Times a user's function on seeded data.

   Argument: the shared library that has the function.
   Standard input: the kind of data, the number of runs and of arrays, and the arrays as the caller
   takes them.
   Standard output: the seconds of each run on one line; then for each array a digest of its bits,
   and how many of its values are not finite. */

int main(int word_count, char **words) {
  enum data data = take();
  long runs = take(), count = take(), *counts[count];
  struct array arrays[count];
  void *origins[count], *seeded[count];
  for (int a = 0; a < count; a++) {
    long start = take_array(&arrays[a]);
    /* Not aligned any better than the arrays of most programs are. */
    arrays[a].memory = needed(malloc(bytes(&arrays[a])), "out of memory");
    origins[a] = (void *)((uintptr_t)arrays[a].memory - start * arrays[a].width);
    counts[a] = arrays[a].count;
  }
  for (int a = 0; a < count; a++) {
    long size = bytes(&arrays[a]);
    fill(&arrays[a], data, mix(data, a), longest_extent(arrays, count));
    if (runs > 1) seeded[a] = memcpy(needed(malloc(size), "out of memory"), arrays[a].memory, size);
  }
  struct library library = load(words[1]);
  for (long run = 0; run < runs; run++) {
    for (int a = 0; a < count && run; a++) memcpy(arrays[a].memory, seeded[a], bytes(&arrays[a]));
    library.prepare(origins, counts);
    double start = now();
    library.call(origins, counts);
    fprintf(library.out, "%.9f ", now() - start);
  }
  fputs("\n", library.out);
  for (int a = 0; a < count; a++)
    fprintf(library.out, "%llx %ld\n", (unsigned long long)digest_of(&arrays[a], NULL),
            count_not_finite(&arrays[a]));
  _exit(fclose(library.out) != 0);
}
