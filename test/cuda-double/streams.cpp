// Streams and events. Each stream is a thread.
#include <chrono>
#include <thread>

#include "state.h"

using namespace std::chrono_literals;

// With this many commands pending, the real driver makes its caller wait.
constexpr size_t MOST_PENDING = 1024;
constexpr auto LONGEST_DAWDLE = 20ms;

static void serve(CUstream stream) {
  Lock lock(state.lock);
  for (;;) {
    stream->has_work.wait(lock, [&] { return stream->is_destroyed || !stream->commands.empty(); });
    // Recordings still point to the stream, so it is never deleted.
    if (stream->commands.empty()) return;
    if (!stream->has_work.wait_for(lock, LONGEST_DAWDLE, [&] { return stream->needed > stream->ended; })) {
      stream->needed = stream->issued;
    }
    if (!stream->context->sticky) {
      auto command = std::move(stream->commands.front());
      lock.unlock();
      CUresult status = command();
      lock.lock();
      if (status) stream->context->sticky = status;
    }
    stream->commands.pop_front();
    stream->ended++;
    state.progress.notify_all();
  }
}

static void need(CUstream stream, uint64_t position) {
  if (position <= stream->needed) return;
  stream->needed = position;
  stream->has_work.notify_one();
}

static void wait_until(Lock &lock, CUstream stream, uint64_t position) {
  need(stream, position);
  state.progress.wait(lock, [&] { return stream->ended >= position; });
}

void finish(Lock &lock, CUstream stream) { wait_until(lock, stream, stream->issued); }

void finish_all(Lock &lock, CUcontext context) {
  for (CUstream stream : std::set(context->streams)) finish(lock, stream);
}

void enqueue(Lock &lock, CUstream stream, std::function<CUresult()> command) {
  if (stream->commands.size() >= MOST_PENDING) {
    state.counts["blocked"]++;
    wait_until(lock, stream, stream->ended + 1);
  }
  stream->commands.push_back(std::move(command));
  stream->issued++;
  if (stream->commands.size() == 1) stream->has_work.notify_one();
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  IN_CONTEXT();
  REQUIRE(flags == CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE);
  *stream = new CUstream_st;
  (*stream)->context = context;
  context->streams.insert(*stream);
  std::thread(serve, *stream).detach();
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  ON_STREAM(stream);
  finish(lock, stream);
  context->streams.erase(stream);
  stream->is_destroyed = true;
  stream->has_work.notify_one();
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  ON_STREAM(stream);
  finish(lock, stream);
  return context->sticky;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  ON_STREAM(stream);
  REQUIRE(context->events.count(event) && flags == CU_EVENT_WAIT_DEFAULT, CUDA_ERROR_INVALID_HANDLE);
  if (!event->last) return CUDA_SUCCESS;
  enqueue(lock, stream, [recording = event->last] {
    Lock lock(state.lock);
    wait_until(lock, recording->stream, recording->position);
    return CUDA_SUCCESS;
  });
  return CUDA_SUCCESS;
}

#define ON_EVENT(event) \
  IN_CONTEXT();         \
  REQUIRE(context->events.count(event), CUDA_ERROR_INVALID_HANDLE)

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  IN_CONTEXT();
  REQUIRE((flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) == 0, CUDA_ERROR_INVALID_VALUE);
  *event = new CUevent_st{!(flags & CU_EVENT_DISABLE_TIMING), nullptr};
  context->events.insert(*event);
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  ON_EVENT(event);
  context->events.erase(event);
  delete event;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  ON_EVENT(event);
  REQUIRE(context->streams.count(stream), CUDA_ERROR_INVALID_HANDLE);
  state.counts["timed events"] += event->has_timing;
  event->last = std::make_shared<Recording>(Recording{stream, stream->issued + 1});
  enqueue(lock, stream, [recording = event->last] {
    Lock lock(state.lock);
    recording->milliseconds = (std::chrono::steady_clock::now().time_since_epoch() / 1ns) * 1e-6;
    recording->has_ended = true;
    return CUDA_SUCCESS;
  });
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  ON_EVENT(event);
  if (!event->last || event->last->has_ended) return CUDA_SUCCESS;
  // One look is not yet a wait.
  if (++event->last->queries > 1) need(event->last->stream, event->last->position);
  return CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
  ON_EVENT(event);
  if (event->last) wait_until(lock, event->last->stream, event->last->position);
  return context->sticky;
}

// The first version, which has the second's signature.
using ElapsedTime = decltype(cuEventElapsedTime);
#undef cuEventElapsedTime
extern "C" ElapsedTime cuEventElapsedTime;
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  ON_EVENT(start);
  REQUIRE(context->events.count(end), CUDA_ERROR_INVALID_HANDLE);
  REQUIRE(start->has_timing && end->has_timing && start->last && end->last, CUDA_ERROR_INVALID_HANDLE);
  REQUIRE(start->last->has_ended && end->last->has_ended, CUDA_ERROR_NOT_READY);
  *milliseconds = end->last->milliseconds - start->last->milliseconds;
  return CUDA_SUCCESS;
}
