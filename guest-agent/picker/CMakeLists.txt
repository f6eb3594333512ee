# GTK's symbols come from the browser that loads this.
add_library(mayfly-picker MODULE guard.c compose.c saved.c)
target_compile_options(mayfly-picker PRIVATE -fno-sanitize=all) # the browser has no such runtime
mayfly_link(mayfly-picker PACKAGES gobject-2.0)
set_target_properties(mayfly-picker PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/mayfly)
install(TARGETS mayfly-picker LIBRARY DESTINATION libexec/mayfly)
