/* A chain of pointwise ops as one op. */
#include "engine/op.h"
#include "ops/fused.h"

/* The fields of a THProgram. */
TH_ATTRS(Program, double a[16], b[16]; THRow row[16]; int x[16], y[16], z[16], result[4];
         int inputs, steps, results;);
_Static_assert(sizeof(Program) == sizeof(THProgram), "the attributes are a THProgram");

static bool checkProgram(const THProgram *p) {
  if (p->inputs < 1 || p->inputs > TH_PROGRAM_INPUTS || p->steps < 1 ||
      p->steps > TH_PROGRAM_STEPS || p->results < 1 || p->results > TH_PROGRAM_RESULTS)
    return TH_fail("a program cannot have %d inputs, %d steps and %d results", p->inputs, p->steps,
                   p->results);
  for (int i = 0; i < p->steps; i++) {
    int count = TH_floatingOperands(p->row[i]), operands[] = {p->x[i], p->y[i], p->z[i]};
    if (count == 0) return TH_fail("step %d cannot apply row %d", i + TH_INDEX_BASE, p->row[i]);
    for (int k = 0; k < 3; k++)
      if (operands[k] < 0 || operands[k] >= p->inputs + i)
        return TH_fail("step %d reads a value that comes after it", i + TH_INDEX_BASE);
  }
  for (int i = 0; i < p->results; i++) {
    bool fresh = p->result[i] >= p->inputs && p->result[i] < p->inputs + p->steps;
    for (int k = 0; k < i; k++) fresh &= p->result[k] != p->result[i];
    if (!fresh) return TH_fail("result %d does not name a step of its own", i + TH_INDEX_BASE);
  }
  return true;
}

static bool commonShape(THShape *shape, THTensor *const *in, int count) {
  *shape = in[0]->shape;
  for (int i = 1; i < count; i++) {
    if (!TH_checkSameType(in[0], in[i])) return false;
    if (!TH_broadcast(shape, &in[i]->shape))
      return TH_fail("sizes %s and %s do not broadcast", TH_describeShape(shape),
                     TH_describeShape(&in[i]->shape));
  }
  return TH_checkFloating(in[0]);
}

static bool programShape(const THCall *c) {
  const THProgram *p = c->attrs;
  if (!checkProgram(p)) return false;
  if (p->inputs != c->inputCount || p->results != c->op->extraOutputs + 1)
    return TH_fail("the program is for %d inputs and %d results", p->inputs, p->results);
  THShape shape;
  if (!commonShape(&shape, c->in, p->inputs)) return false;
  THDtype dtype = c->in[0]->dtype;
  const THTensor *model = NULL;
  for (int i = 0; i < p->inputs && !model; i++)
    if (TH_sameShape(&shape, &c->in[i]->shape) && TH_isDense(c->in[i])) model = c->in[i];
  for (int i = 0; i < p->results; i++)
    if (!(model ? TH_declareLike(c->out[i], dtype, &shape, model)
                : TH_declare(c->out[i], dtype, &shape)))
      return false;
  return true;
}

static bool programRun(const THCall *c) {
  return TH_kernels(c->in[0])->program(c->out, c->in, c->attrs);
}

static THTensor *lowerProgram(THScope *s, THCall *c) {
  const THProgram *p = c->attrs;
  THShape shape;
  THTensor *values[TH_PROGRAM_INPUTS + TH_PROGRAM_STEPS] = {NULL};
  if (!commonShape(&shape, c->in, p->inputs)) return NULL;
  for (int i = 0; i < p->inputs; i++) values[i] = TH_expand(s, c->in[i], &shape);
  for (int i = 0; i < p->steps; i++) {
    int count = TH_floatingOperands(p->row[i]);
    THTensor *operands[] = {values[p->x[i]], count > 1 ? values[p->y[i]] : NULL,
                            count > 2 ? values[p->z[i]] : NULL};
    values[p->inputs + i] = TH_applyRow(s, p->row[i], operands, p->a[i], p->b[i]);
  }
  for (int i = 0; i < p->results; i++) c->out[i] = values[p->result[i]];
  return c->out[0];
}

#define PROGRAM_OP(opName, results)                                                               \
  {                                                                                               \
    .name = opName, .attrs = &ProgramType, .extraOutputs = (results)-1,                           \
    .overwrites = TH_IN(TH_MAX_READERS) - 1, .kernel = TH_KERNEL(program), .shape = programShape, \
    .run = programRun, .lower = lowerProgram, .extrasTracked = true                               \
  }
static const THOp programOps[TH_PROGRAM_RESULTS] = {
    PROGRAM_OP("program", 1), PROGRAM_OP("program2", 2), PROGRAM_OP("program3", 3),
    PROGRAM_OP("program4", 4)};
TH_REGISTER_EACH(programOps, TH_VARIADIC);

THTensor *TH_program(THScope *s, const THProgram *program, THTensor **inputs, THTensor **results) {
  if (TH_failed()) return NULL;
  if (!checkProgram(program)) return TH_failedIn("program");
  THCall call = {&programOps[program->results - 1], program, program->inputs, inputs, {NULL}};
  TH_applyCall(s, &call);
  for (int i = 0; i < program->results; i++) results[i] = call.out[i];
  return TH_failed() ? NULL : results[0];
}
