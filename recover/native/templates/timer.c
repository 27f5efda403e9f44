/* Times versions of a function by turns, on the same seeded data.

   Arguments: a shared library for each version.
   Standard input: the kind of data, the most rounds, the milliseconds after which no round starts,
   the number of arrays, and the arrays as the caller takes them.
   Standard output: a line for each call, with its seconds. In the first round there follow, for each
   array, a digest of its bits and how many of its values are not finite. */

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static FILE *time_by_turns(int versions, char **paths) {
  enum data data = take();
  long rounds = take(), milliseconds = take(), count = take(), *shapes[count];
  struct array arrays[count];
  void *origins[count], *seeded[count];
  for (int a = 0; a < count; a++) {
    take_array(&arrays[a]);
    /* Not aligned any better than the arrays of most programs are. */
    arrays[a].memory = needed(malloc(bytes(&arrays[a])), "out of memory");
    origins[a] = origin(&arrays[a]);
    shapes[a] = arrays[a].count;
  }
  for (int a = 0; a < count; a++) {
    long size = bytes(&arrays[a]);
    fill(&arrays[a], data, mix(data, a), longest_extent(arrays, count));
    seeded[a] = memcpy(needed(malloc(size), "out of memory"), arrays[a].memory, size);
  }
  FILE *out = prepare_process();
  struct library libraries[versions];
  for (int v = 0; v < versions; v++) libraries[v] = load(paths[v]);
  double end = now() + milliseconds / 1e3;
  for (long round = 0; round < rounds && (!round || now() < end); round++)
    for (int v = 0; v < versions; v++) {
      for (int a = 0; a < count; a++) memcpy(arrays[a].memory, seeded[a], bytes(&arrays[a]));
      libraries[v].prepare(origins, shapes);
      double start = now();
      libraries[v].call(origins, shapes);
      fprintf(out, "%.9f", now() - start);
      for (int a = 0; a < count && !round; a++)
        fprintf(out, " %llx %ld", (unsigned long long)digest_of(&arrays[a], NULL),
                count_not_finite(&arrays[a]));
      fputs("\n", out);
    }
  return out;
}

/* The first argument is "call" or "time". Without one, the harness only shows that it starts. */
int main(int word_count, char **words) {
  if (word_count < 2) return 0;
  int is_call = !strcmp(words[1], "call");
  _exit(fclose(is_call ? call_once(words + 2) : time_by_turns(word_count - 2, words + 2)) != 0);
}
