#include "board.h"

#include <string.h>

/* The linker scripts place these. */
extern uint32_t data_in_flash[], data_start[], data_end[], bss_start[], bss_end[], stack_limit[], stack_top[];
extern volatile uint32_t coprocessor_access, tick_counter;

int main(void);

/* Semihosting's operations, and the reasons to exit. */
enum { OPEN = 0x01, WRITE_TEXT = 0x04, WRITE = 0x05, READ = 0x06, EXIT = 0x18 };
enum { FAILED = 0x20023, FINISHED = 0x20026 };

static const uint32_t unused_stack = 0xA5C3A5C3;

static int semihost(int operation, uintptr_t argument) {
  register int r0 __asm__("r0") = operation;
  register uintptr_t r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}

static __attribute__((noreturn)) void stop(int reason) {
  for (;;) semihost(EXIT, reason);
}

void board_print(const char* text) { semihost(WRITE_TEXT, (uintptr_t)text); }

void board_print_number(const char* before, uint32_t number, const char* after) {
  char digits[sizeof "4294967295"] = {0};
  char* first = digits + sizeof digits - 1;
  do {
    *--first = (char)('0' + number % 10);
  } while ((number /= 10) != 0);
  board_print(before);
  board_print(first);
  board_print(after);
}

void board_fail(const char* message) {
  board_print("error: ");
  board_print(message);
  board_print("\n");
  stop(FAILED);
}

int board_open(const char* path, int mode) {
  const uintptr_t arguments[] = {(uintptr_t)path, mode, strlen(path)};
  const int file = semihost(OPEN, (uintptr_t)arguments);
  if (file < 0) board_fail("a file does not open");
  return file;
}

/* Returns the bytes that are left. */
static size_t transfer(int operation, int file, const void* data, size_t bytes) {
  const uintptr_t arguments[] = {file, (uintptr_t)data, bytes};
  return semihost(operation, (uintptr_t)arguments);
}

bool board_read(int file, void* data, size_t bytes) {
  const size_t left = transfer(READ, file, data, bytes);
  if (left != 0 && left != bytes) board_fail("the file ends within a sample");
  return left != bytes;
}

void board_write(int file, const void* data, size_t bytes) {
  if (transfer(WRITE, file, data, bytes) != 0) board_fail("a file cannot be written");
}

uint32_t board_ticks(void) { return tick_counter; }

uint32_t board_stack_bytes(void) {
  const uint32_t* deepest = stack_limit;
  while (*deepest == unused_stack) ++deepest;
  return (uintptr_t)stack_top - (uintptr_t)deepest;
}

void reset(void) {
  coprocessor_access |= 0xF << 20; /* The FPU is off until this. */
  __asm__ volatile("dsb; isb" ::: "memory");
  memcpy(data_start, data_in_flash, (uintptr_t)data_end - (uintptr_t)data_start);
  memset(bss_start, 0, (uintptr_t)bss_end - (uintptr_t)bss_start);

  uint32_t* stack_pointer;
  __asm__ volatile("mov %0, sp" : "=r"(stack_pointer));
  for (volatile uint32_t* word = stack_limit; word < stack_pointer; ++word) *word = unused_stack;

  stop(main() == 0 ? FINISHED : FAILED);
}

static void fault(void) { board_fail("the processor faulted"); }

__attribute__((section(".vectors"), used)) static const struct {
  uint32_t* stack;
  void (*reset)(void), (*non_maskable)(void), (*hard_fault)(void);
} vectors = {stack_top, reset, fault, fault};
