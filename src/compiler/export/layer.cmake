# `op-package` gives each plug-in a copy of its header, so the program carries that as a string literal.
set(header ${PROJECT_SOURCE_DIR}/include/hexport/plugin.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(READ ${header} header_text)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/plugin_header.inc CONTENT "R\"header(@header_text@)header\"" @ONLY)

