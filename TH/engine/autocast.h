/* The library's side of autocast. An op's policy is a trait, which TH_applyCall applies. */
#pragma once

#include "TH/autocast.h"

/* PyTorch has one list of ops for the CPU and another for GPUs, and these follow them. With none of
 * these flags, operands are only brought to one type. */
typedef unsigned THPolicy;
enum {
  TH_NARROW_ON_CPU = 1,
  TH_NARROW_ON_GPU = 2,
  TH_FLOAT_ON_CPU = 4,
  TH_FLOAT_ON_GPU = 8,
  TH_ALWAYS_NARROW = TH_NARROW_ON_CPU | TH_NARROW_ON_GPU,
  TH_ALWAYS_FLOAT = TH_FLOAT_ON_CPU | TH_FLOAT_ON_GPU
};

/* Replaces tensors, of which any may be NULL, by what a policy makes of them. `weights` is as in a
 * THOp. This is for TH_applyCall, and for a function that checks or reshapes its operands before it
 * applies an op. Without an autocast it does nothing. */
bool TH_autocast(THScope *s, THPolicy policy, unsigned weights, int count, THTensor **tensors);

/* For a composite that computes in float, from TH_widened operands: its result, in the type of its
 * input `x`, or left in float if the policy says so. */
THTensor *TH_narrowedLike(THScope *s, THTensor *result, const THTensor *x, THPolicy policy);
