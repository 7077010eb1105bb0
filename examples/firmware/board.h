/* Arm's MPS2 board with a Cortex-M4, or its MPS3 with an M55. Files and the console are the debugger's, or QEMU's. */
#ifndef BOARD_H
#define BOARD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { BOARD_READ = 1, BOARD_WRITE = 5 }; /* Semihosting's numbers for "rb" and "wb". */

/* These end the program if they fail. Reading gives false at the end of the file. */
int board_open(const char* path, int mode);
bool board_read(int file, void* data, size_t bytes);
void board_write(int file, const void* data, size_t bytes);

void board_print(const char* text);
void board_print_number(const char* before, uint32_t number, const char* after);
void board_fail(const char* message) __attribute__((noreturn));

/* Of a 25 MHz clock. */
uint32_t board_ticks(void);

/* The most that has been in use so far. */
uint32_t board_stack_bytes(void);

#endif
