/* Copies and fills. Their bytes are numbered run after run, so that threads can share them out like blocks. */

enum { PATTERN_BLOCK_BYTES = 4096, ROWS_AHEAD = 4, MOST_FETCHED_BYTES = 512 };

#define COPY_RUNS(bytes) \
  for (; runs > 0; runs--, target += along.target_pitch, source += along.source_pitch) memcpy(target, source, bytes)

/* A constant size makes each memcpy one move. */
static void copy_runs(byte *target, const byte *source, word run_bytes, word runs, axis along) {
  if (run_bytes == 1) COPY_RUNS(1);
  else if (run_bytes == 2) COPY_RUNS(2);
  else if (run_bytes == 4) COPY_RUNS(4);
  else if (run_bytes == 8) COPY_RUNS(8);
  else COPY_RUNS(run_bytes);
}

/* With stores that go around the caches, which spares reading the target's lines from memory. */
static void copy_cold(byte *target, const byte *source, word bytes) {
#ifdef __x86_64__
  typedef char piece __attribute__((vector_size(16), aligned(1), may_alias));
  const word head = -(word)target & (CACHE_LINE - 1), end = head + ((bytes - head) & -CACHE_LINE);
  if (end > head) {
    memcpy(target, source, head);
    for (word at = head; at < end; at += sizeof(piece))
      __asm__("movntdq %1, %0" : "=m"(*(piece *)(target + at)) : "x"(*(const piece *)(source + at)));
    __asm__ volatile("sfence" ::: "memory");
    target += end, source += end, bytes -= end;
  }
#endif
  memcpy(target, source, bytes);
}

/* Whole rows of short runs, as in a strip of a transpose. The processor would not fetch the target's next rows by itself. */
static void copy_rows(byte *target, const byte *source, word run_bytes, word rows, axis down, axis along) {
  const word row_bytes = along.target_pitch == run_bytes ? along.extent * run_bytes : 0;
  for (; rows > 0; rows--, target += down.target_pitch, source += down.source_pitch) {
    for (word at = 0; at < row_bytes && at < MOST_FETCHED_BYTES; at += CACHE_LINE)
      __builtin_prefetch(target + ROWS_AHEAD * down.target_pitch + at);
    copy_runs(target, source, run_bytes, along.extent, along);
  }
}

static void fill_runs(byte *target, const byte *pattern, word pattern_bytes, word run_bytes, word runs, axis along) {
  along.source_pitch = 0;
  if (run_bytes <= pattern_bytes) return copy_runs(target, pattern, run_bytes, runs, along);
  for (; runs > 0; runs--, target += along.target_pitch)
    for (word done = 0; done < run_bytes; done += pattern_bytes)
      memcpy(target + done, pattern, run_bytes - done < pattern_bytes ? run_bytes - done : pattern_bytes);
}

/* For a fill, `first` and `end` are multiples of the pattern's length. */
static void transfer(const job *job, word first, word end) {
  const transfer_command *command = (const transfer_command *)job->command;
  const word run_bytes = command->run_bytes, rank = command->rank;
  const axis last = rank ? command->axes[rank - 1] : (axis){1, 0, 0};

  byte block[PATTERN_BLOCK_BYTES];
  const byte *pattern = (const byte *)(command->axes + rank);
  word pattern_bytes = command->pattern_bytes;
  const int is_memset = job->kind == FILL && pattern_bytes == 1 && run_bytes >= CACHE_LINE;
  if (job->kind == FILL && !is_memset && pattern_bytes <= PATTERN_BLOCK_BYTES) {
    pattern = memcpy(block, pattern, pattern_bytes);
    for (; pattern_bytes < run_bytes && 2 * pattern_bytes <= PATTERN_BLOCK_BYTES; pattern_bytes *= 2)
      memcpy(block + pattern_bytes, block, pattern_bytes);
  }

  while (first < end) {
    word row = first / run_bytes, skipped = first % run_bytes;
    word target = command->target + skipped, source = command->source + skipped;
    word runs = (end - first) / run_bytes, bytes = run_bytes;
    if (runs > last.extent - row % last.extent) runs = last.extent - row % last.extent;
    if (skipped || !runs) {
      runs = 1;
      bytes = run_bytes - skipped < end - first ? run_bytes - skipped : end - first;
    }
    for (word n = rank - 1; n >= 0; row /= command->axes[n--].extent) {
      target += row % command->axes[n].extent * command->axes[n].target_pitch;
      source += row % command->axes[n].extent * command->axes[n].source_pitch;
    }
    if (job->kind == COPY && rank > 1 && !skipped && runs == last.extent && bytes == run_bytes) {
      const axis down = command->axes[rank - 2];
      const word left = down.extent - first / (runs * bytes) % down.extent, whole = (end - first) / (runs * bytes);
      const word rows = whole < left ? whole : left;
      copy_rows((byte *)target, (const byte *)source, bytes, rows, down, last);
      runs *= rows;
    } else if (command->is_cold && !rank) copy_cold((byte *)target, (const byte *)source, bytes);
    else if (job->kind == COPY) copy_runs((byte *)target, (const byte *)source, bytes, runs, last);
    else if (!is_memset) fill_runs((byte *)target, pattern, pattern_bytes, bytes, runs, last);
    else for (word n = 0; n < runs; n++) memset((byte *)(target + n * last.target_pitch), *pattern, bytes);
    first += runs * bytes;
  }
}
