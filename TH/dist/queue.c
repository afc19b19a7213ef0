/* The job's life, and the thread that works through the queue of calls. Open MPI makes progress
 * only inside its own functions, so without a thread nothing would move while a program computes.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "core/error.h"
#include "core/profile.h"
#include "dist/host.h"

static struct {
  int rank, size, localRank;
  bool hasEnded;
  const char *problem; /* why it could not be joined */
} job;

static struct {
  pthread_mutex_t lock;
  pthread_cond_t news, finished;
  THDWork *first;
  double timeout;
  double lastNews; /* when a work was last added, awaited or finished */
} queue = {
    .lock = PTHREAD_MUTEX_INITIALIZER, .finished = PTHREAD_COND_INITIALIZER, .timeout = 1800};

int THD_rank(void) { return job.rank; }
int THD_worldSize(void) { return job.size; }
int THD_localRank(void) { return job.localRank; }

/* ---- The thread. It holds the lock, except while it communicates or sleeps. ---- */

static bool mustFollow(const THDWork *work, const THDWork *earlier) {
  if (work->isEnd) return true;
  if (!THD_isMessage(work)) return !THD_isMessage(earlier);
  return earlier->kind == work->kind && earlier->peer == work->peer;
}

static bool hasTurn(const THDWork *work) {
  for (const THDWork *earlier = queue.first; earlier != work; earlier = earlier->next)
    if (mustFollow(work, earlier)) return false;
  return true;
}

/* Whether only receipts hold a collective up, and so few that CUDA will take it without a wait. */
static bool followsReceipts(const THDWork *work) {
  enum { MOST_AHEAD = 64 };
  int ahead = 0;
  for (const THDWork *earlier = queue.first; earlier != work; earlier = earlier->next)
    if (mustFollow(work, earlier) && (!earlier->isReceipt || ++ahead == MOST_AHEAD)) return false;
  return true;
}

static void runAhead(THDWork *work, THDWork *receipt) {
  receipt->next = work->next;
  work->next = receipt;
  pthread_mutex_unlock(&queue.lock);
  THD_transportOf(work)->run(work);
  pthread_mutex_lock(&queue.lock);
  work->done = true;
}

static void advance(THDWork *work) {
  pthread_mutex_unlock(&queue.lock);
  bool done = THD_advance(work, TH_clock());
  if (work->isReceipt && work->error[0]) THD_abandon("%s", work->error);
  pthread_mutex_lock(&queue.lock);
  work->done = done;
}

static void advanceAll(void) {
  for (THDWork **link = &queue.first; *link;) {
    THDWork *work = *link, *receipt = followsReceipts(work) ? THD_newReceipt(work) : NULL;
    if (receipt)
      runAhead(work, receipt);
    else if (hasTurn(work))
      advance(work);
    if (!work->done) {
      link = &work->next;
      continue;
    }
    *link = work->next;
    queue.lastNews = TH_clock();
    if (work->released) THD_freeWork(work);
    pthread_cond_broadcast(&queue.finished);
  }
}

/* The core is the program's, so a wait that lasts is spent asleep. Naps are a fixed share of the
 * wait so far, which is then all that they can add to it. */
static void rest(void) {
  static const double SHARE = 1.0 / 32, SHORTEST = 50e-6, LONGEST = 0.01;
  double nap = (TH_clock() - queue.lastNews) * SHARE;
  if (nap < SHORTEST) {
    pthread_mutex_unlock(&queue.lock);
    sched_yield();
    pthread_mutex_lock(&queue.lock);
    return;
  }
  double end = TH_clock() + (nap < LONGEST ? nap : LONGEST);
  struct timespec until = {(time_t)end, (long)((end - (double)(time_t)end) * 1e9)};
  pthread_cond_timedwait(&queue.news, &queue.lock, &until);
}

static void *serve(void *unused) {
  pthread_mutex_lock(&queue.lock);
  for (;;) {
    while (!queue.first) pthread_cond_wait(&queue.news, &queue.lock);
    advanceAll();
    if (queue.first) rest();
  }
  return unused;
}

/* ---- Calls ---- */

static void announce(void) {
  queue.lastNews = TH_clock();
  pthread_cond_signal(&queue.news);
}

static void enqueue(THDWork *work) {
  pthread_mutex_lock(&queue.lock);
  work->timeout = queue.timeout;
  THDWork **link = &queue.first;
  while (*link) link = &(*link)->next;
  *link = work;
  announce();
  pthread_mutex_unlock(&queue.lock);
}

THDWork *THD_start(THScope *s, const THDCall *call) {
  THDWork *work = TH_failed() ? NULL : THD_newWork(s, call);
  if (work) enqueue(work);
  return work;
}

bool THD_isDone(THDWork *work) {
  pthread_mutex_lock(&queue.lock);
  bool done = work->done;
  pthread_mutex_unlock(&queue.lock);
  return done;
}

void THD_settle(THDWork *work) {
  pthread_mutex_lock(&queue.lock);
  if (!work->done) announce();
  while (!work->done) pthread_cond_wait(&queue.finished, &queue.lock);
  pthread_mutex_unlock(&queue.lock);
}

bool THD_wait(THDWork *work) {
  THD_settle(work);
  if (work->error[0]) return TH_fail("%s", work->error);
  const THDTransport *transport = THD_transportOf(work);
  return !transport->finish || transport->finish(work);
}

void THD_release(THDWork *work) {
  pthread_mutex_lock(&queue.lock);
  bool done = work->done;
  work->released = true;
  pthread_mutex_unlock(&queue.lock);
  if (done) THD_freeWork(work);
}

void THD_setTimeout(double seconds) {
  pthread_mutex_lock(&queue.lock);
  queue.timeout = seconds;
  pthread_mutex_unlock(&queue.lock);
}

/* ---- Joining and leaving ---- */

/* Ranks that are at a collective instead get an error. They may catch it, so this tries again. */
static bool agreeToEnd(void) {
  while (!job.hasEnded) {
    TH_takeError();
    THDWork *end = THD_newWork(NULL, &(THDCall){.description = "the end of the program"});
    if (!end || THD_isBroken()) return false;
    end->isEnd = true;
    enqueue(end);
    job.hasEnded = THD_wait(end);
    THD_release(end);
  }
  return true;
}

/* Open MPI's mpirun ends a job when one of its processes fails, and says so more clearly than after
 * MPI_Abort. Other launchers have to be asked. */
static void endAll(int status) {
  if (getenv("OMPI_COMM_WORLD_SIZE")) _exit(status ? status : 1);
  MPI_Abort(MPI_COMM_WORLD, status ? status : 1);
}

static void leave(int status, void *unused) {
  (void)unused;
  fflush(NULL);
  if (status == 0 && agreeToEnd())
    MPI_Finalize();
  else
    endAll(status);
}

/* A rank that has failed must not meet CUDA's handlers with a collective that may never end. */
static void leaveDevice(int status, void *unused) {
  (void)unused;
  fflush(NULL);
  if (status == 0 ? !agreeToEnd() : THD_deviceTransport->isBusy()) endAll(status);
}

void THD_endBeforeExit(void) { on_exit(leaveDevice, NULL); }

static bool startThread(void) {
  pthread_condattr_t clock;
  pthread_condattr_init(&clock);
  pthread_condattr_setclock(&clock, CLOCK_MONOTONIC);
  pthread_cond_init(&queue.news, &clock);
  pthread_t thread;
  return pthread_create(&thread, NULL, serve, NULL) == 0;
}

static void join(void) {
  /* The thread shares its core with the program, so Open MPI must not spin on it. */
  setenv("OMPI_MCA_mpi_yield_when_idle", "1", false);
  int level = MPI_THREAD_SINGLE;
  if (MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level) != MPI_SUCCESS ||
      level < MPI_THREAD_SERIALIZED) {
    job.problem = "MPI could not be started with support for threads";
    return;
  }
  MPI_Comm host;
  MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &job.size);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &job.localRank);
  MPI_Comm_free(&host);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  if (!startThread() || on_exit(leave, NULL) != 0) job.problem = "cannot start a thread for MPI";
}

bool THD_init(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, join);
  return !job.problem || TH_fail("%s", job.problem);
}

const char *THD_version(void) {
  static char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length;
  MPI_Get_library_version(version, &length);
  version[strcspn(version, ",\n")] = '\0';
  return version;
}

const char *THD_declarations(void) {
  return
#include "declarations.inc"
      ;
}
