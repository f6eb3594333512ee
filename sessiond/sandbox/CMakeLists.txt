mayfly_library(mayfly_guest SOURCES *.c LIBS mayfly_common)
mayfly_program(mayfly-sandbox
  SOURCES launcher/*.c ${PROJECT_SOURCE_DIR}/guest-agent/inner/filter.c
  LIBS mayfly_guest)
add_dependencies(mayfly-sandbox guest-runner guest-diff)
