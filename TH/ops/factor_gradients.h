/* The derivatives of the ops in factorise.c. */
#pragma once

#include "engine/op.h"

void TH_gelsDerive(THScope *s, const THCall *c, THGradients *grad);
void TH_svdDerive(THScope *s, const THCall *c, THGradients *grad);
void TH_qrDerive(THScope *s, const THCall *c, THGradients *grad);

/* The gradient of a symmetric matrix from those of its eigenvalues and eigenvectors, of which one
 * may be NULL. */
THTensor *TH_symeigGradient(THScope *s, THTensor *values, THTensor *vectors, THTensor *gValues,
                            THTensor *gVectors);
