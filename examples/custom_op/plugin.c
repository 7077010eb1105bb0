/* What `hexport op-package` writes for snake.onnx, with the arithmetic filled in: x + sin(alpha * x)^2 / alpha. */
#include <hexport/plugin.h>
#include <math.h>

static const char* infer_Snake(const HexportOpCall* call) {
  const HexportOpAttribute* alpha = hexport_op_attribute(call, "alpha");
  if (alpha == NULL || alpha->floats == NULL || alpha->floats[0] == 0) return "alpha must be a float other than 0";
  if (call->input_count != 1 || call->output_count != 1) return "it has one input and one output";
  if (call->inputs[0].dtype != HEXPORT_OP_F32) return "the input must be f32";
  call->outputs[0] = call->inputs[0];
  return NULL;
}

static const char* compute_Snake(const HexportOpCall* call) {
  const float alpha = hexport_op_attribute(call, "alpha")->floats[0];
  const int64_t count = hexport_op_count(&call->inputs[0]);
  const float* x = call->inputs[0].data;
  float* y = call->outputs[0].data;
  for (int64_t i = 0; i < count; ++i) {
    const float wave = sinf(alpha * x[i]);
    y[i] = x[i] + wave * wave / alpha;
  }
  return NULL;
}

static const HexportOperator operators[] = {
    {"com.example", "Snake", infer_Snake, compute_Snake},
};

const HexportPlugin* hexport_plugin(void) {
  static const HexportPlugin plugin = {HEXPORT_PLUGIN_VERSION, operators, sizeof operators / sizeof operators[0]};
  return &plugin;
}
