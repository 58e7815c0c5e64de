// REAL is float or double, and VALUE is what one of BabelStream's kernels stores. `n` is a multiple of 64.
#include "tasks.isph"

task void part(uniform REAL a[], uniform const REAL b[], uniform const REAL c[], uniform REAL s, uniform int n) {
  const uniform int end = END(n);
  for (uniform int start = BEGIN(n); start < end; start += programCount) {
    const int i = start + programIndex;
    STORE(a + start, VALUE);
  }
  memory_barrier();
}

export void stream(uniform REAL a[], uniform const REAL b[], uniform const REAL c[], uniform double s, uniform int n) {
  launch[THREADS] part(a, b, c, s, n);
}
