/* Classifies each sample in inputs.raw, and writes the scores to outputs.raw. A product would read a sensor. */
#include <hexport/micro.h>

#include "board.h"
#include "network.h"

static HEXPORT_MICRO_ALIGNED unsigned char arena[NETWORK_ARENA_BYTES];

static void check(const char* error) {
  if (error != NULL) board_fail(error);
}

static void print_top_class(const HexportMicro* micro, const float* scores, size_t count) {
  size_t top = 0;
  for (size_t i = 1; i < count; ++i) {
    if (scores[i] > scores[top]) top = i;
  }
  const char* label = "";
  hexport_micro_label(micro, top, &label); /* It fails, harmlessly, if the classes have no names. */
  board_print_number("class ", top, " ");
  board_print(label);
  board_print("\n");
}

int main(void) {
  HexportMicro* micro;
  HexportMicroTensor input, output;
  check(hexport_micro_open(&network_model, arena, sizeof arena, &micro));
  check(hexport_micro_input(micro, 0, &input));
  check(hexport_micro_output(micro, 0, &output));

  const int inputs = board_open("inputs.raw", BOARD_READ), outputs = board_open("outputs.raw", BOARD_WRITE);
  uint32_t ticks = 0, all_ticks = 0;
  while (board_read(inputs, input.data, input.bytes)) {
    const uint32_t start = board_ticks();
    check(hexport_micro_run(micro));
    ticks = board_ticks() - start;
    all_ticks += ticks;
    board_write(outputs, output.data, output.bytes);
    print_top_class(micro, output.data, output.bytes / sizeof(float));
  }
  board_print_number("all runs: ", all_ticks, " ticks\n");
  board_print_number("last run: ", ticks, " ticks\n");
  board_print_number("stack: ", board_stack_bytes(), " bytes\n");
  return 0;
}
