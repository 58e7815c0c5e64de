// A radix sort, lowest digit first. Counting and placing are scalar, which beats gathers and scatters.
#include "tasks.isph"

// A bare literal has only 8 bits on some targets.
#define BINS ((uniform int)1 << BITS)
#define PASSES ((32 + BITS - 1) / BITS)

typedef unsigned int Key;

// The bits of floats, changed so that they order as unsigned integers do, and back.
task void encode(uniform Key to[], uniform const Key from[], uniform int n) {
  foreach (i = BEGIN(n) ... END(n)) to[i] = from[i] ^ ((Key)((int)from[i] >> 31) | 0x80000000);
}

task void decode(uniform Key keys[], uniform int n) {
  foreach (i = BEGIN(n) ... END(n)) keys[i] ^= (Key)((int)~keys[i] >> 31) | 0x80000000;
}

task void count(uniform int tables[], uniform const Key keys[], uniform int n, uniform int low_bit) {
  uniform int *uniform counts = tables + taskIndex * BINS;
  foreach (bin = 0 ... BINS) counts[bin] = 0;
  const uniform int end = END(n);
  for (uniform int i = BEGIN(n); i < end; i++) counts[(keys[i] >> low_bit) & (BINS - 1)]++;
}

task void place(uniform Key to[], uniform int tables[], uniform const Key keys[], uniform int n, uniform int low_bit) {
  uniform int *uniform places = tables + taskIndex * BINS;
  const uniform int end = END(n);
  for (uniform int i = BEGIN(n); i < end; i++) {
    const uniform Key key = keys[i];
    to[places[(key >> low_bit) & (BINS - 1)]++] = key;
  }
}

export void sort(uniform Key sorted[], uniform const Key unsorted[], uniform Key scratch[], uniform int n) {
  const uniform int threads = THREADS;
  uniform int *uniform tables = uniform new uniform int[threads * BINS];
  uniform Key *uniform from = PASSES % 2 ? scratch : sorted, *uniform to = PASSES % 2 ? sorted : scratch;
  launch[threads] encode(from, unsorted, n);
  sync;
  for (uniform int low_bit = 0; low_bit < 32; low_bit += BITS) {
    launch[threads] count(tables, from, n, low_bit);
    sync;
    uniform int before = 0;
    for (uniform int bin = 0; bin < BINS; bin++) {
      for (uniform int thread = 0; thread < threads; thread++) {
        const uniform int own = tables[thread * BINS + bin];
        tables[thread * BINS + bin] = before;
        before += own;
      }
    }
    launch[threads] place(to, tables, from, n, low_bit);
    sync;
    uniform Key *uniform spare = from;
    from = to;
    to = spare;
  }
  launch[threads] decode(sorted, n);
  sync;
  delete[] tables;
}
