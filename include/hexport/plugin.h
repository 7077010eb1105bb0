/* The interface of a hexport plug-in: a shared library that computes, on the CPU, operators that hexport lacks.
 *
 * It is C99, and a plug-in links nothing of hexport's. `hexport op-package` writes one that lacks only the arithmetic.
 */
#ifndef HEXPORT_PLUGIN_H
#define HEXPORT_PLUGIN_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes whenever anything below does. hexport refuses a plug-in of a version that it does not know. */
#define HEXPORT_PLUGIN_VERSION 1

#define HEXPORT_OP_MAX_RANK 8

/* Element types. */
enum {
  HEXPORT_OP_NONE = 0,
  HEXPORT_OP_F32 = 1,
  HEXPORT_OP_F16 = 2,
  HEXPORT_OP_BF16 = 3,
  HEXPORT_OP_F64 = 4,
  HEXPORT_OP_I8 = 5,
  HEXPORT_OP_U8 = 6,
  HEXPORT_OP_I16 = 7,
  HEXPORT_OP_U16 = 8,
  HEXPORT_OP_I32 = 9,
  HEXPORT_OP_I64 = 10,
  HEXPORT_OP_BOOL = 11 /* A byte that is 0 or 1. */
};

/* A dense row-major tensor, in the source model's layout and never quantized. */
typedef struct HexportOpTensor {
  int32_t dtype;
  int32_t rank;
  int64_t shape[HEXPORT_OP_MAX_RANK];
  void* data; /* NULL during `infer`. An input's must not be written. */
} HexportOpTensor;

/* An attribute of the model's node. The list of its type has `count` items, and the others are NULL. */
typedef struct HexportOpAttribute {
  const char* name;
  size_t count;
  const int64_t* integers;
  const float* floats;
  const char* const* strings;
} HexportOpAttribute;

/* One node of the model. All of it belongs to hexport, and is valid until the function returns. */
typedef struct HexportOpCall {
  const HexportOpAttribute* attributes;
  size_t attribute_count;
  const HexportOpTensor* inputs;
  size_t input_count;
  HexportOpTensor* outputs;
  size_t output_count;
} HexportOpCall;

/* Both functions return NULL, or else a message that says what is wrong and is still valid after they return.
 * They must not throw, and may be called from several threads at once. */
typedef struct HexportOperator {
  const char* domain;
  const char* type;

  /* Checks the inputs and attributes, and sets each output's dtype, rank and shape. Outputs arrive as the model
   * declares them, or as HEXPORT_OP_NONE where it does not. */
  const char* (*infer)(const HexportOpCall* call);

  /* Fills the outputs. It gets only what `infer` has accepted. */
  const char* (*compute)(const HexportOpCall* call);
} HexportOperator;

typedef struct HexportPlugin {
  uint32_t version; /* HEXPORT_PLUGIN_VERSION */
  const HexportOperator* operators;
  size_t operator_count;
} HexportPlugin;

/* The one function that a plug-in defines. What it returns lives as long as the library. */
__attribute__((visibility("default"))) const HexportPlugin* hexport_plugin(void);

/* How many elements a tensor has. */
static inline int64_t hexport_op_count(const HexportOpTensor* tensor) {
  int64_t count = 1;
  for (int32_t axis = 0; axis < tensor->rank; ++axis) count *= tensor->shape[axis];
  return count;
}

/* The attribute of that name, or NULL if the node has none. */
static inline const HexportOpAttribute* hexport_op_attribute(const HexportOpCall* call, const char* name) {
  for (size_t i = 0; i < call->attribute_count; ++i) {
    if (strcmp(call->attributes[i].name, name) == 0) return &call->attributes[i];
  }
  return NULL;
}

#ifdef __cplusplus
}
#endif

#endif
