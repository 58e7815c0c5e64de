// What ISPC's `launch` and `sync` call, on OpenMP's threads. A launch ends before it returns.
#include <omp.h>
#include <stdint.h>
#include <stdlib.h>

typedef void Task(void *arguments, int thread, int threads, int task, int tasks, int x, int y, int z, int width,
                  int height, int depth);

void *ISPCAlloc(void **handle, int64_t bytes, int32_t alignment) {
  static _Alignas(256) char arguments[1024];
  if (bytes > (int64_t)sizeof arguments || alignment > 256) abort();
  return *handle = arguments;
}

void ISPCLaunch(void **handle, Task *run, void *arguments, int tasks, int height, int depth) {
  const int threads = omp_get_max_threads();
  // With a task for each thread, each keeps to the pages that it touched first.
  omp_set_schedule(tasks == threads ? omp_sched_static : omp_sched_dynamic, 1);
#pragma omp parallel for schedule(runtime)
  for (int task = 0; task < tasks; task++)
    run(arguments, omp_get_thread_num(), threads, task, tasks, task, 0, 0, tasks, 1, 1);
}

void ISPCSync(void *handle) {}
