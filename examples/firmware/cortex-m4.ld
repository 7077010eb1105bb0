/* The MPS2 with the AN386 image. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}
REGION_ALIAS("MODEL", FLASH)
tick_counter = 0x40028018;

INCLUDE sections.ld
