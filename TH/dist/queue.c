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
#include "core/global.h"
#include "core/profile.h"
#include "dist/host.h"

static struct {
  int rank, size, localRank;
  bool hasEnded;
  const char *problem; /* why it could not be joined */
  THDGroup *groups[THD_MOST_GROUPS];
  int groupCount;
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
THDGroup *THD_group(int number) { return job.groups[number]; }
int THD_groupCount(void) { return __atomic_load_n(&job.groupCount, __ATOMIC_ACQUIRE); }

/* ---- The thread. It holds the lock, except while it communicates or sleeps. ---- */

static bool mustFollow(const THDWork *work, const THDWork *earlier) {
  if (work->isEnd) return !earlier->isEnd;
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

/* ---- Groups ---- */

/* Without `ranks`, they count from 0. */
static THDGroup *newGroup(int size, const int *ranks) {
  THDGroup *group = calloc(1, sizeof *group + sizeof(MPI_Comm) + size * sizeof(int));
  if (!group) return TH_setError(TH_OUT_OF_MEMORY, "not enough memory to communicate"), NULL;
  group->size = size;
  group->onHost = group + 1;
  group->ranks = (int *)((MPI_Comm *)group->onHost + 1);
  for (int place = 0; place < size; place++)
    if ((group->ranks[place] = ranks ? ranks[place] : place) == job.rank) group->place = place;
  return group;
}

static int addGroup(THDGroup *group) {
  job.groups[job.groupCount] = group;
  return __atomic_fetch_add(&job.groupCount, 1, __ATOMIC_RELEASE);
}

int THD_newGroup(const char *description, int size, const int *ranks) {
  if (job.groupCount == THD_MOST_GROUPS)
    TH_setError(TH_INVALID, "a rank can be in up to %d groups", THD_MOST_GROUPS);
  THDGroup *group = TH_failed() ? NULL : newGroup(size, ranks);
  THDWork *work = group ? THD_newWork(NULL, &(THDCall){.description = description}) : NULL;
  if (work) {
    work->part = group;
    enqueue(work);
    THD_wait(work);
    THD_release(work);
  }
  return TH_failed() ? free(group), -1 : addGroup(group);
}

/* ---- Joining and leaving ---- */

/* The first `groups` agree on it side by side, since other ranks may be waiting in any of them. */
static bool endIn(int groups, bool isLast) {
  THDWork *ends[THD_MOST_GROUPS];
  for (int i = 0; i < groups; i++) {
    ends[i] = THD_newWork(NULL, &(THDCall){.description = "the end of the program", .group = i});
    if (!ends[i] || THD_isBroken()) return false;
    ends[i]->isEnd = true;
    ends[i]->isLast = isLast;
    enqueue(ends[i]);
  }
  for (int i = 0; i < groups; i++) THD_wait(ends[i]), THD_release(ends[i]);
  return !TH_failed();
}

static bool agreeToEnd(void) {
  TH_takeError();
  if (!job.hasEnded)
    job.hasEnded = (job.groupCount == 1 || endIn(job.groupCount, false)) && endIn(1, true);
  return job.hasEnded;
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

static bool reachesDevices(void) { return THD_deviceTransport; }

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
  THDGroup *world = newGroup(job.size, NULL);
  if (world) *(MPI_Comm *)world->onHost = MPI_COMM_WORLD, addGroup(world);
  if (!world || !startThread() || on_exit(leave, NULL) != 0)
    job.problem = "cannot start a thread for MPI";
  static const THCommunicator calls = {THD_start, THD_settle, THD_wait, THD_release,
                                       reachesDevices};
  TH_setCommunicator(&calls);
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
