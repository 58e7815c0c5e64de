/* What the parts of the pool share. The declarations of codegen/c/abi.ts stand before this file. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

typedef long long word;
typedef unsigned char byte;

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)
#define EXCHANGE(place, value) __atomic_exchange_n(&(place), value, __ATOMIC_SEQ_CST)
#define ADD(place, value) __atomic_fetch_add(&(place), value, __ATOMIC_SEQ_CST)

enum { KERNEL, COPY, FILL, MARK };
enum { CACHE_LINE = 64, SPIN_NANOSECONDS = 50000, BLOCK_NANOSECONDS = 20000000, STACK_BYTES = 32 << 20 };
enum { MOST_PARTS = 256, LONGEST_SPIN_NANOSECONDS = 500000 };
/* More than a turn of a spin takes, unless another thread has had the core. */
enum { TURN_NANOSECONDS = 10000 };

/* processor/commands.ts writes these, word for word. */
typedef struct {
  word entry, scratch_bytes, id, is_only_forward;
  word arguments[];
} kernel_command;

typedef struct {
  word extent, target_pitch, source_pitch;
} axis;

typedef struct {
  word target, source, run_bytes, pattern_bytes, rank, is_cold;
  axis axes[]; /* A fill's pattern follows them. */
} transfer_command;

typedef struct job {
  struct job *next;
  word kind;
  word count; /* Blocks, or bytes. */
  word chunk; /* How many a thread takes at once. All of them keep the job on one thread. */
  word command[];
} job;

/* A stretch of a job, in blocks or bytes. What has been taken of it is as long as from `start` to `next`. */
typedef struct {
  word start, next, end;
} __attribute__((aligned(CACHE_LINE))) part;

/* A job that several threads work on. */
typedef struct run {
  struct run *next;
  const job *job;
  struct stream *stream;
  part *parts;
  int part_count;
  int is_even;
  int is_backward; /* The chunks of each part go out from the last. */
  int helpers __attribute__((aligned(CACHE_LINE)));
  int is_all_taken;
} run;

typedef struct worker {
  ww_context context; /* First, so that a context's address is its worker's. */
  struct worker *next;
  struct team *team;
  pthread_t thread;
  const run *run;
  word scratch_bytes;
  int seat;                   /* 0 for a leader. Helpers count from 1. */
  struct stream *working_for; /* While it is set, the thread may be touching memory that JavaScript owns. */
  int is_reporting;           /* It may hold a lock. */
  sigjmp_buf escape;          /* Out of a job that has been cancelled. */
} worker;

/* The threads of one device. */
typedef struct team {
  pthread_mutex_t lock;
  pthread_cond_t has_work, helpers_left;
  worker *workers;
  struct stream *streams;
  run *runs;
  void *node_env;
  int helper_count, most_helpers, sleeping_helpers, sleeping_leaders;
  int doorbell, is_doorbell_armed;
  int is_closing;
  int leaders_core; /* Where the last job was shared out from. */
  unsigned epoch __attribute__((aligned(CACHE_LINE))); /* Changes whenever helpers should look again. */
} team;

/* What kernels reported between two marks: for each report is_fault, kernel id, index, count, and the values. */
typedef struct {
  word *words, length, capacity, dropped;
} report_log;

typedef struct {
  word nanoseconds;
  word faulty_launch; /* Counted from 1 since the last mark, or 0 if none faulted. */
  report_log log;
} outcome;

/* Jobs in order. Its own thread, the leader, runs them, so no stream ever waits for another. */
typedef struct stream {
  worker leader;
  struct stream *next;
  pthread_mutex_t lock;
  pthread_cond_t has_work, has_outcome;
  report_log log;
  word launches, faulty_launch;      /* Since the last mark. */
  int went_forward;                  /* In the last job that it shared out. */
  job *first_reached, *last_reached; /* Marks, each with its outcome as its command. */
  int is_halted __attribute__((aligned(CACHE_LINE))); /* It skips all but marks, from a fault or a cancel on. */
  int is_cancelled;
  job *incoming __attribute__((aligned(CACHE_LINE))); /* Newest first. */
  word unfinished;
  int is_sleeping, is_closing;
} stream;

static word now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void relax(void) {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

/* One turn of a spin that starts with both counters at 0. It yields, as the awaited thread may need this core. */
static int keep_spinning(word *turns, word *deadline, word nanoseconds) {
  relax();
  if (++*turns % 32) return 1;
  if (!*deadline) *deadline = now() + nanoseconds;
  sched_yield();
  return now() < *deadline;
}

#define SPIN_FOR(nanoseconds, condition) \
  for (word turns = 0, deadline = 0; !(condition) && keep_spinning(&turns, &deadline, nanoseconds);)
#define SPIN_UNTIL(condition) SPIN_FOR(SPIN_NANOSECONDS, condition)

/* JavaScript sleeps through longer work, and is late with the next. Waiting as long again at most doubles the cost. */
static word patience_after(word start) {
  const word worked = now() - start + SPIN_NANOSECONDS;
  return worked < LONGEST_SPIN_NANOSECONDS ? worked : LONGEST_SPIN_NANOSECONDS;
}

/* These locks are held for nanoseconds, and sleeping takes microseconds. */
static void lock(pthread_mutex_t *mutex) {
  for (int tries = 0; tries < 64; tries++, relax())
    if (pthread_mutex_trylock(mutex) == 0) return;
  pthread_mutex_lock(mutex);
}

static void unlock(pthread_mutex_t *mutex) { pthread_mutex_unlock(mutex); }

static void *allocate_aligned(word bytes) {
  void *memory;
  return posix_memalign(&memory, CACHE_LINE, bytes) ? NULL : memory;
}

static void *allocate_zeros(word bytes) {
  void *memory = allocate_aligned(bytes);
  return memory ? memset(memory, 0, bytes) : NULL;
}
