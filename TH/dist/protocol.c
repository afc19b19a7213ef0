/* How the ranks agree on a call before they make it. MPI leaves calls that do not match undefined,
 * and in practice they hang or mix up their elements.
 *
 * For a collective, the ranks reduce the hashes of their descriptions. For a message, the two swap
 * the descriptions themselves. Neither blocks, so this is also where a rank can give up waiting.
 *
 * A collective on a device need not wait for that if it is the one that was forecast. Ranks that
 * have made the same calls have the same forecast, and a rank that departs from it runs nothing
 * until the others have agreed. So whatever reaches the devices matches. The agreement still
 * follows, and ends a rank that has run ahead alone. */
#include <stdlib.h>
#include <string.h>

#include "dist/host.h"

typedef struct THDExchange {
  enum { AGREEING, MOVING } phase;
  MPI_Request requests[2];
  int64_t bounds[2]; /* the largest hash of any rank, and the negative of the least */
  char theirs[THD_TEXT];
  double deadline;
} Exchange;

static bool broken;

bool THD_isBroken(void) { return __atomic_load_n(&broken, __ATOMIC_ACQUIRE); }

static void giveUp(void) { __atomic_store_n(&broken, true, __ATOMIC_RELEASE); }

/* ---- Collectives ---- */

static void propose(THDWork *work) {
  work->exchange->bounds[0] = work->hash;
  work->exchange->bounds[1] = -work->hash;
  THD_check(work, MPI_Iallreduce(MPI_IN_PLACE, work->exchange->bounds, 2, MPI_INT64_T, MPI_MAX,
                                 THD_communicator(work), work->exchange->requests));
}

/* Gives every rank the same error, which quotes the first of them and the next that differs from
 * it. */
static void explain(THDWork *work) {
  int64_t hash = work->hash;
  char first[THD_TEXT], other[THD_TEXT];
  memcpy(first, work->text, THD_TEXT);
  memcpy(other, work->text, THD_TEXT);
  MPI_Bcast(&hash, 1, MPI_INT64_T, 0, THD_communicator(work));
  int rank = hash == work->hash ? work->group->size : work->group->place;
  MPI_Allreduce(MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_MIN, THD_communicator(work));
  MPI_Bcast(first, THD_TEXT, MPI_CHAR, 0, THD_communicator(work));
  MPI_Bcast(other, THD_TEXT, MPI_CHAR, rank, THD_communicator(work));
  THD_fail(work, "the ranks disagree: rank %d is at %s, but rank %d at %s", work->group->ranks[0],
           first, work->group->ranks[rank], other);
}

/* No rank of an all-to-all knows what the others expect of it, so no description can say. */
static bool checkCounts(THDWork *work) {
  int ranks = work->group->size, me = work->group->place;
  int *coming = calloc(ranks, sizeof *coming);
  if (!coming) return giveUp(), THD_fail(work, "not enough memory to communicate");
  MPI_Alltoall(work->sent, 1, MPI_INT, coming, 1, MPI_INT, THD_communicator(work));
  int from = 0;
  while (from < ranks - 1 && coming[from] == work->received[from]) from++;
  int misfit[] = {from, coming[from], work->received[from]};
  free(coming);
  int to = misfit[1] == misfit[2] ? ranks : me;
  MPI_Allreduce(MPI_IN_PLACE, &to, 1, MPI_INT, MPI_MIN, THD_communicator(work));
  if (to == ranks) return true;
  MPI_Bcast(misfit, 3, MPI_INT, to, THD_communicator(work));
  return THD_fail(
      work, "the ranks disagree: at %s, rank %d has %d elements for rank %d, which expects %d",
      work->text, work->group->ranks[misfit[0]], misfit[1], work->group->ranks[to], misfit[2]);
}

/* Every rank has come, so from here on MPI's blocking calls end. */
static void runCollective(THDWork *work) {
  if (work->exchange->bounds[0] != -work->exchange->bounds[1]) {
    /* Ranks that ran ahead have left a call on their devices, which no later one may meet. */
    THD_forgetCalls(&work->group->forecast);
    explain(work);
  } else if (work->isEnd) {
    THD_forgetCalls(&work->group->forecast);
    if (work->isLast && THD_deviceTransport) THD_deviceTransport->end(work);
  } else if (!work->isReceipt) {
    THD_noteCall(&work->group->forecast, work->hash);
    if (work->kind != THD_ALL_TO_ALL || checkCounts(work)) THD_transportOf(work)->run(work);
  }
}

/* The hash of an all-to-all does not cover its counts. */
THDWork *THD_newReceipt(const THDWork *work) {
  if (work->device == TH_CPU || work->kind == THD_ALL_TO_ALL || work->exchange || THD_isBroken() ||
      !THD_isForecast(&work->group->forecast, work->hash))
    return NULL;
  THDWork *receipt = malloc(sizeof *receipt);
  if (!receipt) return NULL;
  *receipt = (THDWork){work->group,
                       THD_BARRIER,
                       .device = TH_CPU,
                       .hash = work->hash,
                       .timeout = work->timeout,
                       .isReceipt = true,
                       .released = true};
  memcpy(receipt->text, work->text, THD_TEXT);
  THD_noteCall(&work->group->forecast, work->hash);
  return receipt;
}

/* ---- Messages ---- */

static void introduce(THDWork *work) {
  int mine = work->kind == THD_SEND ? THD_OFFER : THD_REQUEST,
      theirs = THD_OFFER + THD_REQUEST - mine;
  THD_check(work, MPI_Irecv(work->exchange->theirs, THD_TEXT, MPI_CHAR, work->peer, theirs,
                            MPI_COMM_WORLD, work->exchange->requests));
  THD_check(work, MPI_Isend(work->text, THD_TEXT, MPI_CHAR, work->peer, mine, MPI_COMM_WORLD,
                            work->exchange->requests + 1));
}

static void moveMessage(THDWork *work) {
  bool sending = work->kind == THD_SEND;
  const char *mine = sending ? "sends" : "expects", *theirs = sending ? "expects" : "sends";
  MPI_Datatype type = THD_datatype(work->dtype);
  if (!work->exchange->theirs[0])
    THD_fail(work, "rank %d %s %s, but rank %d has ended", THD_rank(), mine, work->text,
             work->peer);
  else if (strcmp(work->text, work->exchange->theirs) != 0)
    THD_fail(work, "the ranks disagree: rank %d %s %s, but rank %d %s %s", THD_rank(), mine,
             work->text, work->peer, theirs, work->exchange->theirs);
  else if (sending)
    THD_check(work, MPI_Isend(THD_data(work->input), (int)THD_count(work->input), type, work->peer,
                              THD_ELEMENTS, MPI_COMM_WORLD, work->exchange->requests));
  else
    THD_check(work, MPI_Irecv(THD_data(work->output), (int)THD_count(work->output), type,
                              work->peer, THD_ELEMENTS, MPI_COMM_WORLD, work->exchange->requests));
}

/* A rank that has ended answers with an empty description, so that nobody waits for it. */
static void turnMessagesDown(void) {
  for (int tag = THD_OFFER; tag <= THD_REQUEST; tag++) {
    int found = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &found, &status);
    if (!found) continue;
    char text[THD_TEXT];
    MPI_Sendrecv("", 1, MPI_CHAR, status.MPI_SOURCE, THD_OFFER + THD_REQUEST - tag, text, THD_TEXT,
                 MPI_CHAR, status.MPI_SOURCE, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

/* ---- Both ---- */

static bool isAnswered(THDWork *work) {
  int answered = 0;
  return THD_check(work,
                   MPI_Testall(2, work->exchange->requests, &answered, MPI_STATUSES_IGNORE)) &&
         answered;
}

static void timeOut(THDWork *work) {
  giveUp();
  if (THD_isMessage(work))
    THD_fail(work, "rank %d waited %g seconds for rank %d to %s %s", THD_rank(), work->timeout,
             work->peer, work->kind == THD_SEND ? "receive" : "send", work->text);
  else
    THD_fail(work, "rank %d waited %g seconds for the others at %s", THD_rank(), work->timeout,
             work->text);
}

static bool begin(THDWork *work, double now) {
  work->exchange = malloc(sizeof(Exchange));
  if (!work->exchange) return giveUp(), THD_fail(work, "not enough memory to communicate");
  *work->exchange =
      (Exchange){AGREEING, {MPI_REQUEST_NULL, MPI_REQUEST_NULL}, .deadline = now + work->timeout};
  (THD_isMessage(work) ? introduce : propose)(work);
  return true;
}

/* Ranks that are at a collective instead get an error. They may catch it, so the end stays on
 * offer. */
static void proposeAgain(THDWork *work) {
  work->error[0] = '\0';
  work->exchange->phase = AGREEING;
  propose(work);
}

bool THD_advance(THDWork *work, double now) {
  if (THD_isBroken()) return !THD_fail(work, "%s: an earlier call has timed out", work->text);
  if (!work->exchange && !begin(work, now)) return true;
  Exchange *exchange = work->exchange;
  if (exchange->phase == AGREEING && isAnswered(work)) {
    exchange->phase = MOVING;
    (THD_isMessage(work) ? moveMessage : runCollective)(work);
    if (work->isEnd && work->error[0]) proposeAgain(work);
  }
  if (exchange->phase == MOVING && isAnswered(work)) return true;
  if (work->isEnd)
    turnMessagesDown();
  else if (now > exchange->deadline)
    timeOut(work);
  return work->error[0];
}
