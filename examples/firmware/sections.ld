/* What goes where, on either board. There is no heap. */
ENTRY(reset)

coprocessor_access = 0xE000ED88;

SECTIONS {
  /* -fdata-sections gives the array a section of its own, so it can go anywhere: into an external flash, say. */
  .vectors : { KEEP(*(.vectors)) } > FLASH
  .model : { *(.rodata.network_bundle) } > MODEL
  .text : { *(.text*) *(.rodata*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH

  /* The stack comes first, so that an overflow leaves the RAM and cannot reach the arena. */
  .stack (NOLOAD) : { stack_limit = .; . += 8K; stack_top = .; } > RAM
  .data : { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
  data_in_flash = LOADADDR(.data);
  .bss (NOLOAD) : { bss_start = .; *(.bss*) bss_end = .; } > RAM
}
