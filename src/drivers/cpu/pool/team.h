/* The threads that help a stream's leader with a large job. */

/* Takes a thread out of a job that has been cancelled. Nothing else in Node uses it, and a stray one is ignored. */
#define STOP_SIGNAL SIGURG

enum { MOST_LOG_WORDS = 32 << 20 };
/*
 * Equal parts end at about the same time. To take a chunk of another's would move its data between the caches twice, which
 * costs more than waiting this long. A job is taken to be even if its parts have at most so many chunks, which is
 * EVEN_PIECES_PER_THREAD in processor/division.ts.
 */
enum { GRACE_NANOSECONDS = 20000, MOST_EVEN_CHUNKS = 8 };

static __thread worker *this_worker;

static void append(report_log *log, const word *header, const unsigned long long *values) {
  const word is_fault = header[0], count = header[3], length = log->length + 4 + count;
  if (length > log->capacity && (is_fault || length <= MOST_LOG_WORDS)) {
    word *words = realloc(log->words, 2 * length * sizeof(word));
    if (words) log->words = words, log->capacity = 2 * length;
  }
  if (length > log->capacity || (!is_fault && length > MOST_LOG_WORDS)) {
    log->dropped++;
    return;
  }
  memcpy(log->words + log->length, header, 4 * sizeof(word));
  if (count) memcpy(log->words + log->length + 4, values, count * sizeof(word));
  log->length = length;
}

/* Whether this is the fault that halts the stream. */
static int halt_at_fault(stream *stream) {
  if (EXCHANGE(stream->is_halted, 1)) return 0;
  stream->faulty_launch = stream->launches;
  return 1;
}

/* A job holds no lock and owns no memory except while it reports, so it can be left at any other instruction. */
static void escape_if_cancelled(int signal) {
  (void)signal;
  worker *self = this_worker;
  const stream *stream = self ? LOAD(self->working_for) : NULL;
  if (stream && LOAD(stream->is_cancelled) && !LOAD(self->is_reporting)) siglongjmp(self->escape, 1);
}

static void report(ww_context *context, int is_fault, int index, int count, const unsigned long long *values) {
  worker *self = (worker *)context;
  stream *stream = self->run->stream;
  const word header[] = {is_fault, ((const kernel_command *)self->run->job->command)->id, index, count};
  STORE(self->is_reporting, 1);
  if (!is_fault || halt_at_fault(stream)) {
    lock(&stream->lock);
    append(&stream->log, header, values);
    unlock(&stream->lock);
  }
  STORE(self->is_reporting, 0);
  /* A kernel that does little but print would miss most signals. */
  escape_if_cancelled(0);
}

static int reserve_scratch(worker *self, word bytes) {
  if (bytes <= self->scratch_bytes) return 1;
  free(self->context.scratch);
  self->context.scratch = allocate_aligned(bytes);
  self->scratch_bytes = self->context.scratch ? bytes : 0;
  return self->context.scratch != NULL;
}

static void take_chunks(worker *self, part *part) {
  const job *job = self->run->job;
  const kernel_command *kernel = (const kernel_command *)job->command;
  while (LOAD(part->next) < part->end && !LOAD(self->run->stream->is_halted)) {
    word first = ADD(part->next, job->chunk);
    if (first >= part->end) break;
    if (self->run->is_backward) first = part->start + (part->end - 1 - first) / job->chunk * job->chunk;
    const word end = part->end - first < job->chunk ? part->end : first + job->chunk;
    if (job->kind != KERNEL) transfer(job, first, end);
    else ((void (*)(const void *, word, word, ww_context *))kernel->entry)(kernel->arguments, first, end, &self->context);
  }
}

static int is_under_way(part *part) {
  const word next = LOAD(part->next);
  return next > part->start && next < part->end;
}

/*
 * A thread starts with the same part of every job, whose data its core may still hold, and then helps with the others.
 * Going forward, the leader takes all in increasing order, so a block that waits for an earlier one never waits for ever.
 */
static void take_parts(worker *self, run *run) {
  word turns = 0, deadline = 0;
  for (int n = 0; n < run->part_count; n++) {
    part *part = &run->parts[(self->seat + n) % run->part_count];
    while (n > 0 && run->is_even && is_under_way(part) && keep_spinning(&turns, &deadline, GRACE_NANOSECONDS)) {}
    take_chunks(self, part);
  }
  STORE(run->is_all_taken, 1);
}

static void work(worker *self, run *run) {
  const kernel_command *kernel = (const kernel_command *)run->job->command;
  /* A fault without a report means that memory ran out. */
  if (run->job->kind == KERNEL && !reserve_scratch(self, kernel->scratch_bytes)) halt_at_fault(run->stream);
  self->run = run;
  self->context.faulted = &run->stream->is_halted;
  if (!sigsetjmp(self->escape, 0)) {
    STORE(self->working_for, run->stream);
    take_parts(self, run);
  }
  STORE(self->working_for, NULL);
}

static run *find_run(const team *team) {
  run *run = team->runs;
  while (run && (LOAD(run->is_all_taken) || LOAD(run->stream->is_halted))) run = run->next;
  return run;
}

#ifdef __linux__
static int this_core(void) { return sched_getcpu(); }

/* Linux may wake a helper on its leader's core, and then takes many milliseconds to move it to an idle one. */
static void leave_core(int core) {
  cpu_set_t allowed, others;
  if (core < 0 || core != this_core() || sched_getaffinity(0, sizeof allowed, &allowed)) return;
  others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0) sched_setaffinity(0, sizeof allowed, &allowed);
}
#else
static int this_core(void) { return -1; }
static void leave_core(int core) { (void)core; }
#endif

static void *help(void *argument) {
  worker *self = this_worker = argument;
  team *team = self->team;
  word patience = SPIN_NANOSECONDS;
  lock(&team->lock);
  while (!team->is_closing) {
    const unsigned epoch = team->epoch;
    const int leaders_core = team->leaders_core;
    run *run = find_run(team);
    if (run) ADD(run->helpers, 1);
    unlock(&team->lock);
    leave_core(leaders_core);
    if (run) {
      const word start = now();
      work(self, run);
      patience = patience_after(start);
    } else {
      SPIN_FOR(patience, LOAD(team->epoch) != epoch);
    }
    lock(&team->lock);
    if (run) {
      /* The run is on its leader's stack, and may be gone right after this. */
      if (ADD(run->helpers, -1) == 1 && team->sleeping_leaders) pthread_cond_broadcast(&team->helpers_left);
    } else if (team->epoch == epoch) {
      team->sleeping_helpers++;
      pthread_cond_wait(&team->has_work, &team->lock);
      team->sleeping_helpers--;
    }
  }
  unlock(&team->lock);
  free(self->context.scratch);
  return NULL;
}

/* The caller holds the team's lock. Signals such as Ctrl-C are left to the threads that Node runs. */
static int start_worker(team *team, worker *worker, void *(*body)(void *)) {
  static const int own_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, STOP_SIGNAL};
  sigset_t blocked, before;
  pthread_attr_t attributes;
  worker->team = team;
  worker->context.report = report;
  sigfillset(&blocked);
  for (unsigned n = 0; n < sizeof own_signals / sizeof *own_signals; n++) sigdelset(&blocked, own_signals[n]);
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  const int failed = pthread_create(&worker->thread, &attributes, body, worker);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  if (failed) return 0;
#ifdef __linux__
  pthread_setname_np(worker->thread, body == help ? "warpweft-helper" : "warpweft-queue");
#endif
  worker->next = team->workers;
  team->workers = worker;
  return 1;
}

/* If the system gives no more threads, the team makes do with those that it has. */
static void call_helpers(team *team, word wanted) {
  while (team->helper_count < team->most_helpers && team->helper_count < wanted && !team->is_closing) {
    worker *helper = allocate_zeros(sizeof(worker));
    if (helper) helper->seat = team->helper_count + 1;
    if (helper && start_worker(team, helper, help)) team->helper_count++;
    else free(helper), team->most_helpers = team->helper_count;
  }
  ADD(team->epoch, 1);
  if (wanted >= team->sleeping_helpers) pthread_cond_broadcast(&team->has_work);
  else while (wanted--) pthread_cond_signal(&team->has_work);
}

static void lead(stream *stream, const job *job) {
  team *team = stream->leader.team;
  part parts[MOST_PARTS];
  run current = {.job = job, .stream = stream, .parts = parts, .part_count = 1};
  parts[0] = (part){0, 0, job->count};
  if (job->chunk >= job->count) return work(&stream->leader, &current);

  const word chunks = (job->count - 1) / job->chunk + 1;
  lock(&team->lock);
  const word threads = team->most_helpers < MOST_PARTS ? team->most_helpers + 1 : MOST_PARTS;
  current.part_count = chunks < threads ? chunks : threads;
  current.is_even = chunks <= MOST_EVEN_CHUNKS * threads;
  for (word n = current.part_count - 1, end = job->count; n >= 0; end = parts[n--].start) {
    const word start = chunks * n / current.part_count * job->chunk;
    parts[n] = (part){start, start, end};
  }
  /* Jobs go back and forth, so that each starts where the last ended, on the data that the caches still hold. */
  const int is_only_forward = job->kind == KERNEL && ((const kernel_command *)job->command)->is_only_forward;
  current.is_backward = stream->went_forward && !is_only_forward;
  stream->went_forward = !current.is_backward;
  current.next = team->runs;
  team->runs = &current;
  team->leaders_core = this_core();
  const int has_sleepers = team->sleeping_helpers > 0;
  call_helpers(team, chunks - 1);
  unlock(&team->lock);
  /* A helper that has woken on this core must run to leave it, and would wait milliseconds for its turn. */
  if (has_sleepers) sched_yield();

  const word start = now();
  work(&stream->leader, &current);

  lock(&team->lock);
  run **link = &team->runs;
  while (*link != &current) link = &(*link)->next;
  *link = current.next;
  unlock(&team->lock);
  /* The helpers are most often in their last piece. To yield now would hand the core to JavaScript too early. */
  for (const word until = now() + TURN_NANOSECONDS; LOAD(current.helpers) && now() < until;) relax();
  SPIN_FOR(patience_after(start), !LOAD(current.helpers));
  if (!LOAD(current.helpers)) return;
  lock(&team->lock);
  team->sleeping_leaders++;
  while (LOAD(current.helpers)) pthread_cond_wait(&team->helpers_left, &team->lock);
  team->sleeping_leaders--;
  unlock(&team->lock);
}
