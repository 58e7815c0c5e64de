#include <stdlib.h>
#include <string.h>

enum { PAGE = 4096 };

void *allocate(size_t bytes) { return aligned_alloc(PAGE, (bytes / PAGE + 1) * PAGE); }

// The static schedule gives each thread the same part of the array as in the workloads' own loops.
void parallel_copy(char *to, const char *from, size_t bytes) {
#pragma omp parallel for schedule(static)
  for (size_t start = 0; start < bytes; start += PAGE)
    memcpy(to + start, from + start, bytes - start < PAGE ? bytes - start : PAGE);
}
