/* Times versions of a user's function by turns, on the same seeded data.

   Arguments: a shared library for each version.
   Standard input: the kind of data, the most rounds, the milliseconds after which no round starts,
   the number of arrays, and the arrays as the caller takes them.
   Standard output: a line for each call, with its seconds. In the first round there follow, for each
   array, a digest of its bits and how many of its values are not finite. */

int main(int word_count, char **words) {
  enum data data = take();
  long rounds = take(), milliseconds = take(), count = take(), *counts[count];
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
    seeded[a] = memcpy(needed(malloc(size), "out of memory"), arrays[a].memory, size);
  }
  FILE *out = prepare_process();
  struct library libraries[word_count];
  for (int v = 1; v < word_count; v++) libraries[v] = load(words[v]);
  double end = now() + milliseconds / 1e3;
  for (long round = 0; round < rounds && (!round || now() < end); round++)
    for (int v = 1; v < word_count; v++) {
      for (int a = 0; a < count; a++) memcpy(arrays[a].memory, seeded[a], bytes(&arrays[a]));
      libraries[v].prepare(origins, counts);
      double start = now();
      libraries[v].call(origins, counts);
      fprintf(out, "%.9f", now() - start);
      for (int a = 0; a < count && !round; a++)
        fprintf(out, " %llx %ld", (unsigned long long)digest_of(&arrays[a], NULL),
                count_not_finite(&arrays[a]));
      fputs("\n", out);
    }
  _exit(fclose(out) != 0);
}
