# hexport looks for the worker and the host's runner beside itself, and for a board's runner in ../libexec/hexport.
install(TARGETS hexport-runner hexport-qnn-worker DESTINATION bin)
if(NOT HEXPORT_TOOLCHAIN)
  return()
endif()
install(TARGETS hexport DESTINATION bin)

# Other builds make these, before or after this one, in folders beside its own.
foreach(system aarch64 android)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/../${system}/hexport-runner DESTINATION libexec/hexport/${system} OPTIONAL)
endforeach()
