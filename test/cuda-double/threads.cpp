// Runs a grid, one block at a time. Each thread is a fibre that runs until it ends or must meet others, so lanes are
// as far out of step as the hardware's rules allow. What those rules leave undefined is a sticky error here.
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstring>

#include "state.h"

namespace {

constexpr unsigned LANES = 32;
constexpr size_t STACK_BYTES = 4 << 20;
// Or the tops of all stacks would compete for the same cache sets.
constexpr size_t STAGGER_BYTES = 1088;
constexpr unsigned char JUNK_BYTE = 0xa5;
constexpr unsigned JUNK = 0xa5a5a5a5;

struct Thread {
  enum { Ready, Waiting, Ended } status;
  Triple index;
  Collective collective;
  unsigned mask, value, result;
  int detail;
  // A fibre that has ended its thread waits to run another. After a fault it is left where it was, and made anew.
  bool is_made = false;
  void *stack = nullptr;
  jmp_buf place;
};

std::mutex &one_grid_at_a_time = *new std::mutex;
Thread threads[1024];
Machine machine;
jmp_buf scheduler;
const KernelDescription *kernel;
void **parameters;
unsigned count, current;
CUresult fault;

void leave() {
  if (!_setjmp(threads[current].place)) _longjmp(scheduler, 1);
}

void fibre() {
  for (;;) {
    kernel->invoke(parameters);
    threads[current].status = Thread::Ended;
    leave();
  }
}

void resume(unsigned index) {
  current = index;
  machine.thread_index = threads[index].index;
  if (_setjmp(scheduler)) return;
  Thread &thread = threads[current];
  if (thread.is_made) _longjmp(thread.place, 1);
  if (!thread.stack) {
    thread.stack = mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    madvise(thread.stack, STACK_BYTES, MADV_NOHUGEPAGE);
  }
  thread.is_made = true;
  static ucontext_t start;
  getcontext(&start);
  start.uc_stack = {thread.stack, 0, STACK_BYTES - current % 256 * STAGGER_BYTES};
  makecontext(&start, fibre, 0);
  setcontext(&start);
}

void fail(CUresult status, const char *why) {
  Lock lock(state.lock);
  fault = refuse(status, "A kernel", why);
}

bool is_barrier(Collective collective) { return collective < Collective::SyncWarp; }

// Lets the lanes in this thread's mask go on, if they have all come with the same call and the same mask.
void meet_in_warp(const Thread &last) {
  Thread *warp = &threads[current / LANES * LANES];
  const unsigned lanes = std::min(LANES, count - current / LANES * LANES);
  if (!(last.mask >> current % LANES & 1)) return fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "that a lane is in its own mask");
  const unsigned members = lanes == LANES ? last.mask : last.mask & ((1u << lanes) - 1);
  // Lanes mostly come in order, from one end or the other.
  if (warp[__builtin_ctz(members)].status != Thread::Waiting) return;
  if (warp[LANES - 1 - __builtin_clz(members)].status != Thread::Waiting) return;
  unsigned votes = 0;
  for (unsigned lane = 0; lane < lanes; lane++) {
    if (!(members >> lane & 1)) continue;
    const Thread &other = warp[lane];
    if (other.status != Thread::Waiting || other.collective != last.collective || other.mask != last.mask) return;
    votes |= (other.value & 1) << lane;
  }
  for (unsigned lane = 0; lane < lanes; lane++) {
    if (!(members >> lane & 1)) continue;
    Thread &one = warp[lane];
    one.status = Thread::Ready;
    if (one.collective == Collective::Shuffle) one.result = members >> one.detail & 1 ? warp[one.detail].value : JUNK;
    else if (one.collective == Collective::All) one.result = votes == members;
    else one.result = one.collective == Collective::Any ? votes != 0 : votes;
  }
}

// Called when no thread can run. Only a barrier that they all stand at frees them.
void meet_in_block() {
  unsigned votes = 0;
  for (unsigned index = 0; index < count; index++) {
    const Thread &one = threads[index];
    if (one.status == Thread::Waiting && !is_barrier(one.collective)) {
      return fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "that every lane in a mask makes the same call with that mask");
    }
    votes += one.value;
  }
  for (unsigned index = 0; index < count; index++) {
    Thread &one = threads[index];
    if (one.status == Thread::Ended || one.detail != threads[0].detail) {
      return fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "that all threads of a block reach the same barrier");
    }
    one.status = Thread::Ready;
    if (one.collective == Collective::BarrierAll) one.result = votes == count;
    else one.result = one.collective == Collective::BarrierAny ? votes != 0 : votes;
  }
}

unsigned meet(Collective collective, unsigned mask, unsigned value, int detail) {
  Thread &thread = threads[current];
  thread.status = Thread::Waiting;
  thread.collective = collective;
  thread.mask = mask;
  thread.value = value;
  thread.detail = detail;
  if (!is_barrier(collective)) meet_in_warp(thread);
  leave();
  return thread.result;
}

void misaligned() {
  fail(CUDA_ERROR_MISALIGNED_ADDRESS, "that every access is aligned to its size");
  leave();
}

// Every other block goes backwards, so that nothing can count on the order of threads.
void run_block(bool backwards) {
  for (unsigned index = 0; index < count; index++) threads[index].status = Thread::Ready;
  while (!fault) {
    unsigned ran = 0, ended = 0;
    for (unsigned n = 0; n < count && !fault; n++) {
      const unsigned index = backwards ? count - 1 - n : n;
      if (threads[index].status == Thread::Ready) resume(index), ran++;
      ended += threads[index].status == Thread::Ended;
    }
    if (ended == count) return;
    if (ran == 0) meet_in_block();
  }
}

}  // namespace

CUresult run_grid(const KernelDescription &described, Triple blocks, Triple size, unsigned shared_bytes, void **values) {
  Lock lock(one_grid_at_a_time);
  kernel = &described;
  parameters = values;
  count = size.x * size.y * size.z;
  fault = CUDA_SUCCESS;
  machine = {{}, {}, size, blocks, meet, misaligned};
  *kernel->machine = &machine;
  for (unsigned n = 0; n < count; n++) threads[n].index = {n % size.x, n / size.x % size.y, n / size.x / size.y};
  unsigned char *guard = kernel->shared + shared_bytes;
  for (uint64_t n = 0; n < (uint64_t)blocks.x * blocks.y * blocks.z && !fault; n++) {
    machine.block_index = {unsigned(n % blocks.x), unsigned(n / blocks.x % blocks.y), unsigned(n / blocks.x / blocks.y)};
    memset(kernel->shared, JUNK_BYTE, shared_bytes + SHARED_GUARD_BYTES);
    run_block(n % 2);
    if (std::count(guard, guard + SHARED_GUARD_BYTES, JUNK_BYTE) != SHARED_GUARD_BYTES) {
      fail(CUDA_ERROR_ILLEGAL_ADDRESS, "that it keeps within the shared memory of its launch");
    }
  }
  if (fault) {
    for (Thread &thread : threads) thread.is_made = false;
  }
  return fault;
}
