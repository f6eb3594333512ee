mayfly_library(mayfly_shot_options SOURCES options/*.c LIBS mayfly_common)
