/* What the files that call MPI share. */
#pragma once

#include <mpi.h>

#include "dist/work.h"

/* The tags of what passes between two ranks. */
enum { THD_OFFER, THD_REQUEST, THD_ELEMENTS, THD_TERMS };

/* Fails the work unless `code` is MPI_SUCCESS. */
bool THD_check(THDWork *work, int code);

static inline MPI_Comm THD_communicator(const THDWork *work) {
  return *(MPI_Comm *)work->group->onHost;
}

MPI_Datatype THD_datatype(THDtype dtype);
