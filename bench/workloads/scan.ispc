// Each thread sums a piece, and then scans it while it is still in its cache. `n` is a multiple of 64.
#include "tasks.isph"

#define PIECE (1 << 16)

task void add_up(uniform int totals[], uniform const int values[], uniform int n) {
  int sum = 0;
  foreach (i = BEGIN(n) ... END(n)) sum += values[i];
  totals[taskIndex] = (uniform int)reduce_add(sum);
}

task void scan_piece(uniform int sums[], uniform const int values[], uniform const int before[], uniform int n) {
  const uniform int end = END(n);
  int carried = before[taskIndex];
  for (uniform int start = BEGIN(n); start < end; start += programCount) {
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
  const uniform int threads = THREADS;
  uniform int *uniform totals = uniform new uniform int[threads];
  uniform int carried = 0;
  for (uniform int start = 0; start < n; start += threads * PIECE) {
    const uniform int count = min(threads * PIECE, n - start);
    launch[threads] add_up(totals, values + start, count);
    sync;
    for (uniform int thread = 0; thread < threads; thread++) {
      const uniform int total = totals[thread];
      totals[thread] = carried;
      carried += total;
    }
    launch[threads] scan_piece(sums + start, values + start, totals, count);
    sync;
  }
  delete[] totals;
}
