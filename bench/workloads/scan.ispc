// One pass over memory: a task sums its piece, waits for the sum of all before it, and scans the piece from its cache.
// `n` is a multiple of 64.
#include "tasks.isph"

#define PIECE 65536

extern "C" uniform int sched_yield();

// `chain` holds the number of pieces that have been summed, and their sum.
task void piece(uniform int sums[], uniform const int values[], uniform int chain[], uniform int n) {
  const uniform int begin = taskIndex * PIECE;
  const uniform int end = min(begin + PIECE, n);
  int own = 0;
  foreach (i = begin ... end) own += values[i];
  while (atomic_add_global(chain, 0) != taskIndex) sched_yield();
  int carried = chain[1];
  chain[1] += (uniform int)reduce_add(own);
  atomic_add_global(chain, 1);

  for (uniform int start = begin; start < end; start += programCount) {
    int sum = values[start + programIndex];
#pragma unroll
    for (uniform int distance = 1; distance < programCount; distance *= 2)
      sum += select(programIndex >= distance, rotate(sum, -distance), 0);
    STORE(sums + start, sum + carried);
    carried += broadcast(sum, programCount - 1);
  }
  memory_barrier();
}

export void scan(uniform int sums[], uniform const int values[], uniform int n) {
  uniform int chain[2] = {0, 0};
  launch[(n + PIECE - 1) / PIECE] piece(sums, values, chain, n);
}
