// `n` is a multiple of 64.
#include "tasks.isph"

#ifdef TABLE_FOR_EACH_LANE
#define TABLES programCount
#else
// Scalar increments, spread over a few tables so that equal neighbours do not wait for each other.
#define TABLES 4
#endif

task void part(uniform unsigned int counts[], uniform const unsigned int8 values[], uniform int n) {
  uniform unsigned int tables[TABLES * 256];
  foreach (i = 0 ... TABLES * 256) tables[i] = 0;
  const uniform int end = END(n);
  for (uniform int64 start = BEGIN(n); start < end; start += TABLES) {
    uniform const unsigned int8 *uniform next = values + start;
#ifdef TABLE_FOR_EACH_LANE
    tables[programIndex * 256 + next[programIndex]]++;
#else
    for (uniform int k = 0; k < TABLES; k++) tables[k * 256 + next[k]]++;
#endif
  }
  for (uniform int bin = 0; bin < 256; bin++) {
    uniform unsigned int count = 0;
    for (uniform int k = 0; k < TABLES; k++) count += tables[k * 256 + bin];
    atomic_add_global(counts + bin, count);
  }
}

export void histogram(uniform unsigned int counts[], uniform const unsigned int8 values[], uniform int n) {
  foreach (bin = 0 ... 256) counts[bin] = 0;
  launch[THREADS] part(counts, values, n);
}
