/* One mutex guards all threads, queues and locks. What it guards takes a few instructions, and with
 * only one, a thread can be woken from whatever it waits for. */
#pragma once

#include <pthread.h>

#include "TH/threads.h"

void THMonitor_enter(void);
void THMonitor_leave(void);

/* Inside the monitor: sleeps until `event` is signalled, or for no reason. Returns false instead if
 * TH_clock() has passed the deadline or the thread has been stopped. */
bool THMonitor_wait(pthread_cond_t *event, double deadline);

/* Inside the monitor: wakes all threads that wait for `event`. */
void THMonitor_signal(pthread_cond_t *event);

void TH_retainQueue(THQueue *queue);
