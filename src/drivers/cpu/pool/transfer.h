/* Copies and fills. Their bytes are numbered run after run, so that threads can share them out like blocks. */

enum { PATTERN_BLOCK_BYTES = 4096, ROWS_AHEAD = 4, MOST_FETCHED_BYTES = 512 };

#define COPY_RUNS(bytes) \
  for (; runs > 0; runs--, target += target_pitch, source += source_pitch) memcpy(target, source, bytes)

/* A constant size makes each memcpy one move. */
static void copy_runs(byte *target, const byte *source, word run_bytes, word runs, word target_pitch, word source_pitch) {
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

typedef unsigned quad __attribute__((vector_size(16), aligned(1), may_alias));

#ifdef __clang__
#define MIX(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define MIX(a, b, ...) __builtin_shuffle(a, b, (quad){__VA_ARGS__})
#endif
#define FROM(n) (*(const quad *)(source + n * source_pitch))
#define TO(n) (*(quad *)(target + n * target_pitch))

/* Transposes squares whose side is 16 bytes, of elements of 4 or 8, along so many bytes of the target's rows. */
static void copy_squares(byte *target, const byte *source, word size, word bytes, word target_pitch, word source_pitch) {
  const byte *end = target + bytes;
  for (; size == 8 && target < end; target += sizeof(quad), source += 2 * source_pitch) {
    const quad a = FROM(0), b = FROM(1);
    TO(0) = MIX(a, b, 0, 1, 4, 5), TO(1) = MIX(a, b, 2, 3, 6, 7);
  }
  for (; target < end; target += sizeof(quad), source += 4 * source_pitch) {
    const quad a = FROM(0), b = FROM(1), c = FROM(2), d = FROM(3);
    const quad ab = MIX(a, b, 0, 4, 1, 5), cd = MIX(c, d, 0, 4, 1, 5);
    const quad high_ab = MIX(a, b, 2, 6, 3, 7), high_cd = MIX(c, d, 2, 6, 3, 7);
    TO(0) = MIX(ab, cd, 0, 1, 4, 5), TO(1) = MIX(ab, cd, 2, 3, 6, 7);
    TO(2) = MIX(high_ab, high_cd, 0, 1, 4, 5), TO(3) = MIX(high_ab, high_cd, 2, 3, 6, 7);
  }
}

/* Whole rows of short runs, as in a strip of a transpose. The processor would not fetch the target's next rows by itself. */
static void copy_rows(byte *target, const byte *source, word run_bytes, word rows, axis down, const axis *along) {
  const word row_bytes = along->target_pitch == run_bytes ? along->extent * run_bytes : 0;
  const int is_turned = down.source_pitch == run_bytes && row_bytes > 0 && row_bytes % sizeof(quad) == 0;
  const word side = is_turned && (run_bytes == 4 || run_bytes == 8) ? (word)sizeof(quad) / run_bytes : 1;
  for (word taken; rows > 0; rows -= taken, target += taken * down.target_pitch, source += taken * down.source_pitch) {
    taken = side <= rows ? side : 1;
    for (word row = 0; row < taken; row++)
      for (word at = 0; at < row_bytes && at < MOST_FETCHED_BYTES; at += CACHE_LINE)
        __builtin_prefetch(target + (ROWS_AHEAD + row) * down.target_pitch + at);
    if (taken > 1) copy_squares(target, source, run_bytes, row_bytes, down.target_pitch, along->source_pitch);
    else copy_runs(target, source, run_bytes, along->extent, along->target_pitch, along->source_pitch);
  }
}

static void fill_runs(byte *target, const byte *pattern, word pattern_bytes, word run_bytes, word runs, axis along) {
  if (run_bytes <= pattern_bytes) return copy_runs(target, pattern, run_bytes, runs, along.target_pitch, 0);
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
      copy_rows((byte *)target, (const byte *)source, bytes, rows, down, &last);
      runs *= rows;
    } else if (command->is_cold && !rank) copy_cold((byte *)target, (const byte *)source, bytes);
    else if (job->kind == COPY)
      copy_runs((byte *)target, (const byte *)source, bytes, runs, last.target_pitch, last.source_pitch);
    else if (!is_memset) fill_runs((byte *)target, pattern, pattern_bytes, bytes, runs, last);
    else for (word n = 0; n < runs; n++) memset((byte *)(target + n * last.target_pitch), *pattern, bytes);
    first += runs * bytes;
  }
}
