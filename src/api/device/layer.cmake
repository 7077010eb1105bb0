# The program carries the device's half of the workspace as a string literal.
set(script ${CMAKE_CURRENT_LIST_DIR}/workspace.sh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
file(READ ${script} script_text)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/workspace_script.inc CONTENT "R\"script(@script_text@)script\"" @ONLY)

