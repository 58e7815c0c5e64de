/* Streams. Every function whose name starts with ww_ is called from the JavaScript thread. */

static void reach(stream *stream, job *mark) {
  team *team = stream->leader.team;
  mark->next = NULL;
  lock(&stream->lock);
  *(outcome *)mark->command = (outcome){now(), stream->faulty_launch, stream->log};
  stream->launches = stream->faulty_launch = 0;
  stream->log = (report_log){0};
  if (stream->first_reached) stream->last_reached->next = mark;
  else STORE(stream->first_reached, mark);
  stream->last_reached = mark;
  pthread_cond_signal(&stream->has_outcome);
  unlock(&stream->lock);
  if (!EXCHANGE(team->is_doorbell_armed, 0)) return;
  lock(&team->lock);
  /* It fails only if the pipe is full or closed, and then no byte is needed. */
  const ssize_t written = team->doorbell < 0 ? 0 : write(team->doorbell, "", 1);
  (void)written;
  unlock(&team->lock);
}

/* The jobs that have come in, oldest first, or none once the stream closes. */
static job *await_jobs(stream *stream, word patience) {
  SPIN_FOR(patience, LOAD(stream->incoming));
  if (!LOAD(stream->incoming)) {
    lock(&stream->lock);
    /* Whoever wakes this thread clears the flag, so it is set anew before each look. */
    while (STORE(stream->is_sleeping, 1), !LOAD(stream->incoming) && !stream->is_closing)
      pthread_cond_wait(&stream->has_work, &stream->lock);
    STORE(stream->is_sleeping, 0);
    unlock(&stream->lock);
  }
  job *oldest = NULL;
  for (job *one = EXCHANGE(stream->incoming, NULL), *older; one; one = older) {
    older = one->next;
    one->next = oldest;
    oldest = one;
  }
  return oldest;
}

static void *serve(void *argument) {
  stream *stream = argument;
  this_worker = &stream->leader;
  word patience = SPIN_NANOSECONDS;
  for (job *current, *next; (current = await_jobs(stream, patience));) {
    const word start = now();
    word finished = 0;
    for (; current; current = next, finished++) {
      next = current->next;
      if (current->kind == MARK) {
        reach(stream, current);
      } else {
        stream->launches += current->kind == KERNEL;
        if (!LOAD(stream->is_halted)) lead(stream, current);
        free(current);
      }
    }
    ADD(stream->unfinished, -finished);
    patience = patience_after(start);
  }
  free(stream->leader.context.scratch);
  return NULL;
}

stream *ww_open_stream(team *team) {
  stream *stream = allocate_zeros(sizeof *stream);
  if (!stream) return NULL;
  pthread_mutex_init(&stream->lock, NULL);
  pthread_cond_init(&stream->has_work, NULL);
  pthread_cond_init(&stream->has_outcome, NULL);
  lock(&team->lock);
  const int started = start_worker(team, &stream->leader, serve);
  unlock(&team->lock);
  if (!started) return free(stream), NULL;
  stream->next = team->streams;
  return team->streams = stream;
}

static const worker *find_busy(const worker *worker, const stream *stream) {
  while (worker && LOAD(worker->working_for) != stream) worker = worker->next;
  return worker;
}

/*
 * Halts the stream, and returns once no thread is in one of its jobs. The handler is there only meanwhile. It is set
 * before each signal, as another thread may have put back the one that it found.
 */
void ww_cancel(stream *stream) {
  team *team = stream->leader.team;
  STORE(stream->is_halted, 1);
  STORE(stream->is_cancelled, 1);
  lock(&team->lock);
  const worker *workers = team->workers;
  unlock(&team->lock);
  struct sigaction escape = {.sa_handler = escape_if_cancelled, .sa_flags = SA_NODEFER | SA_RESTART}, before;
  int signals = 0;
  /* All get their signal before any is waited for, as each may need a turn on a busy core. */
  for (const worker *busy; (busy = find_busy(workers, stream));) {
    for (const worker *one = busy; one; one = find_busy(one->next, stream)) {
      sigaction(STOP_SIGNAL, &escape, signals++ ? NULL : &before);
      pthread_kill(one->thread, STOP_SIGNAL);
    }
    SPIN_UNTIL(!find_busy(busy, stream));
    if (find_busy(busy, stream)) usleep(100);
  }
  if (signals) sigaction(STOP_SIGNAL, &before, NULL);
}

void ww_resume(stream *stream) {
  STORE(stream->is_cancelled, 0);
  STORE(stream->is_halted, 0);
}

/* The stream is idle or has been cancelled. */
void ww_close_stream(stream *closing) {
  team *team = closing->leader.team;
  lock(&closing->lock);
  closing->is_closing = 1;
  pthread_cond_signal(&closing->has_work);
  unlock(&closing->lock);
  pthread_join(closing->leader.thread, NULL);
  for (job *mark = closing->first_reached, *next; mark; mark = next) {
    next = mark->next;
    free(((outcome *)mark->command)->log.words);
    free(mark);
  }
  free(closing->log.words);
  stream **link = &team->streams;
  while (*link != closing) link = &(*link)->next;
  *link = closing->next;
  lock(&team->lock);
  worker **entry = &team->workers;
  while (*entry != &closing->leader) entry = &(*entry)->next;
  *entry = closing->leader.next;
  unlock(&team->lock);
  pthread_mutex_destroy(&closing->lock);
  pthread_cond_destroy(&closing->has_work);
  pthread_cond_destroy(&closing->has_outcome);
  free(closing);
}

/* `words` are a job from its kind on. Gives 0 if memory has run out. */
int ww_submit(stream *stream, const word *words, int count) {
  job *added = malloc(sizeof(job) + count * sizeof(word) + (words[0] == MARK ? sizeof(outcome) : 0));
  if (!added) return 0;
  memcpy((byte *)added + __builtin_offsetof(job, kind), words, count * sizeof(word));
  if (added->kind == MARK && !LOAD(stream->unfinished)) return reach(stream, added), 1;
  ADD(stream->unfinished, 1);
  added->next = LOAD(stream->incoming);
  while (!__atomic_compare_exchange_n(&stream->incoming, &added->next, added, 1, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {}
  if (LOAD(stream->is_sleeping) && EXCHANGE(stream->is_sleeping, 0)) {
    lock(&stream->lock);
    unlock(&stream->lock);
    pthread_cond_signal(&stream->has_work);
  }
  return 1;
}

/*
 * Gives short work the time to end, which saves a trip through the event loop. Time for which a worker has had this core
 * does not count, or the wait would often be given up just before the end.
 */
void ww_linger(stream *stream) {
  /* A worker may be waiting for this core. */
  if (LOAD(stream->unfinished)) sched_yield();
  const word start = now();
  for (word spun = 0, last = start; spun < SPIN_NANOSECONDS && last - start < LONGEST_SPIN_NANOSECONDS;) {
    SPIN_FOR(0, !LOAD(stream->unfinished));
    if (!LOAD(stream->unfinished)) return;
    const word turn = now() - last;
    if (turn < TURN_NANOSECONDS) spun += turn;
    last += turn;
  }
}

/* Waits for a mark to be reached, but not for long: Node can end a worker thread only while it runs JavaScript. */
void ww_await_outcome(stream *stream) {
  SPIN_UNTIL(LOAD(stream->first_reached));
  if (LOAD(stream->first_reached)) return;
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  const word nanoseconds = until.tv_nsec + BLOCK_NANOSECONDS;
  until.tv_sec += nanoseconds / 1000000000;
  until.tv_nsec = nanoseconds % 1000000000;
  lock(&stream->lock);
  if (!stream->first_reached) pthread_cond_timedwait(&stream->has_outcome, &stream->lock, &until);
  unlock(&stream->lock);
}

/* Takes the oldest mark that has been reached, if any. The caller passes its log to ww_free. */
int ww_take_outcome(stream *stream, double *result) {
  lock(&stream->lock);
  job *mark = stream->first_reached;
  if (mark) stream->first_reached = mark->next;
  unlock(&stream->lock);
  if (!mark) return 0;
  const outcome *taken = (const outcome *)mark->command;
  result[0] = taken->nanoseconds / 1e6;
  result[1] = taken->faulty_launch;
  result[2] = (word)taken->log.words;
  result[3] = taken->log.length;
  result[4] = taken->log.dropped;
  free(mark);
  return 1;
}

void ww_free(void *memory) { free(memory); }
