mayfly_library(mayfly_action SOURCES *.c LIBS mayfly_common PACKAGES xkbcommon)
