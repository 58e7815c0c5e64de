/*
 * Runs one launch of a generated kernel in a process of its own, for sanitizers and emulators.
 * It reads 8-byte words: scratch bytes, blocks, the argument slots, then each region of memory (size, the slots that
 * point into it, its bytes). It writes any fault (index, count, values), a word of all ones, and the regions.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

typedef unsigned long long word;

typedef struct context {
  unsigned char *scratch;
  const int *faulted;
  void (*report)(struct context *, int is_fault, int index, int count, const word *values);
} context;

static int faulted;

static void take(void *to, size_t bytes) {
  if (fread(to, 1, bytes, stdin) != bytes) abort();
}

static word next_word(void) {
  word value;
  take(&value, sizeof value);
  return value;
}

static void give_word(word value) { fwrite(&value, sizeof value, 1, stdout); }

static void report(context *from, int is_fault, int index, int count, const word *values) {
  (void)from;
  if (!is_fault || faulted++) return;
  give_word(index);
  give_word(count);
  fwrite(values, sizeof *values, count, stdout);
}

int main(int argc, char **argv) {
  void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
  if (!library) return fputs(dlerror(), stderr), 1;
  void (*kernel)(const void *, long long, long long, context *) = dlsym(library, "ww_kernel");

  void *scratch;
  if (posix_memalign(&scratch, 64, next_word())) abort();
  const word blocks = next_word(), slot_count = next_word();
  word slots[slot_count];
  take(slots, sizeof slots);

  const word region_count = next_word();
  word sizes[region_count + 1];
  char *regions[region_count + 1];
  for (word n = 0; n < region_count; n++) {
    sizes[n] = next_word();
    regions[n] = malloc(sizes[n]);
    for (word pointers = next_word(); pointers > 0; pointers--) slots[next_word()] += (word)regions[n];
    take(regions[n], sizes[n]);
  }

  /* In two calls, as a pool would make several. */
  context worker = {scratch, &faulted, report};
  kernel(slots, 0, blocks / 2, &worker);
  if (!faulted) kernel(slots, blocks / 2, blocks, &worker);

  give_word(-1);
  for (word n = 0; n < region_count; n++) {
    fwrite(regions[n], 1, sizes[n], stdout);
    free(regions[n]);
  }
  free(scratch);
  return 0;
}
