/*
 * The thread pool of the cpu back end. It is compiled on the user's machine, like the kernels, and as one unit:
 * scripts/embed-c.mjs puts this file and those that it includes into the package as text.
 */
#include "types.h"
#include "transfer.h"
#include "team.h"
#include "stream.h"

enum { GRACE_NANOSECONDS = 20000000 };

typedef int hook_function(void *env, void (*hook)(void *), void *argument);

static void dismiss_helpers(team *team) {
  lock(&team->lock);
  STORE(team->is_closing, 1);
  ADD(team->epoch, 1);
  pthread_cond_broadcast(&team->has_work);
  if (team->doorbell >= 0) close(team->doorbell);
  team->doorbell = -1;
  unlock(&team->lock);
}

static void stop_for_good(int signal) {
  (void)signal;
  worker *self = this_worker;
  if (!self || !LOAD(self->is_working) || LOAD(self->is_reporting)) return;
  STORE(self->is_working, 0);
  for (;;) pause();
}

/*
 * Node calls this when a worker thread ends, perhaps with work in flight, and then frees that thread's arrays. So no
 * thread may go on working. One that does not come back from its kernel in time is stopped where it stands.
 */
static void abandon(void *argument) {
  static pthread_mutex_t handler_lock = PTHREAD_MUTEX_INITIALIZER;
  team *team = argument;
  dismiss_helpers(team);
  for (stream *stream = team->streams; stream; stream = stream->next) ask_to_close(stream);
  const word deadline = now() + GRACE_NANOSECONDS;
  for (worker *worker = team->workers; worker; worker = worker->next) {
    while (LOAD(worker->is_working) && now() < deadline) usleep(100);
    if (LOAD(worker->is_working)) {
      struct sigaction stop = {.sa_handler = stop_for_good}, before;
      pthread_mutex_lock(&handler_lock);
      sigaction(STOP_SIGNAL, &stop, &before);
      for (; LOAD(worker->is_working); usleep(100)) pthread_kill(worker->thread, STOP_SIGNAL);
      sigaction(STOP_SIGNAL, &before, NULL);
      pthread_mutex_unlock(&handler_lock);
    }
    pthread_detach(worker->thread);
  }
}

static void change_hook(const char *name, team *team) {
  hook_function *change = (hook_function *)dlsym(RTLD_DEFAULT, name);
  if (change && team->node_env) change(team->node_env, abandon, team);
}

team *ww_open_team(int threads, void *node_env) {
  team *team = allocate_zeros(sizeof *team);
  if (!team) return NULL;
  pthread_mutex_init(&team->lock, NULL);
  pthread_cond_init(&team->has_work, NULL);
  pthread_cond_init(&team->helpers_left, NULL);
  team->most_helpers = threads - 1;
  team->doorbell = -1;
  team->node_env = node_env;
  change_hook("napi_add_env_cleanup_hook", team);
  return team;
}

/* Its streams have been closed. */
void ww_close_team(team *team) {
  change_hook("napi_remove_env_cleanup_hook", team);
  dismiss_helpers(team);
  for (worker *helper = team->workers, *next; helper; helper = next) {
    next = helper->next;
    pthread_join(helper->thread, NULL);
    free(helper);
  }
  pthread_mutex_destroy(&team->lock);
  pthread_cond_destroy(&team->has_work);
  pthread_cond_destroy(&team->helpers_left);
  free(team);
}

/* Gives a pipe's reading end, which the caller then owns, or -1. */
int ww_open_doorbell(team *team) {
  int ends[2];
  if (pipe(ends)) return -1;
  for (int n = 0; n < 2; n++) {
    fcntl(ends[n], F_SETFD, FD_CLOEXEC);
    fcntl(ends[n], F_SETFL, O_NONBLOCK);
  }
  lock(&team->lock);
  team->doorbell = ends[1];
  unlock(&team->lock);
  return ends[0];
}

/* The next mark that is reached writes a byte to the pipe. */
void ww_arm_doorbell(team *team) { STORE(team->is_doorbell_armed, 1); }

/* Kernels are loaded here, since koffi would unload them under a running thread when its own thread ends. */
void *ww_load(const char *path) { return dlopen(path, RTLD_NOW | RTLD_LOCAL); }
void *ww_symbol(void *library, const char *name) { return dlsym(library, name); }
void ww_unload(void *library) { dlclose(library); }
const char *ww_load_error(void) { return dlerror(); }
