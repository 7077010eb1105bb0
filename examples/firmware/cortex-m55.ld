/* The MPS3 with the AN547 image. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 512K
  MODEL (r) : ORIGIN = 0x28000000, LENGTH = 8M
  RAM (rw) : ORIGIN = 0x21000000, LENGTH = 4M
}
tick_counter = 0x49302018;

INCLUDE sections.ld
