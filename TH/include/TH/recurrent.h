/* Recurrent layers, each over a whole sequence. */
#pragma once

#include "TH/tensor.h"

/* An LSTM in one direction, with PyTorch's order of gates. `drive`, which is (length, batch, 4 *
 * units), is what the input adds to the gates, and h weight' + bias is the rest. h and c are the
 * first states. With a `projection`, h has as many features as that has rows. It gives h at every
 * step, and the last c. */
TH_API THTensor *TH_lstm(THScope *s, THTensor *drive, THTensor *h, THTensor *c, THTensor *weight,
                         TH_OPTIONAL THTensor *bias, TH_OPTIONAL THTensor *projection, bool reverse,
                         THTensor **lastC);

/* Likewise gated recurrent units, which have three gates. */
TH_API THTensor *TH_gru(THScope *s, THTensor *drive, THTensor *h, THTensor *weight,
                        TH_OPTIONAL THTensor *bias, bool reverse);
