mayfly_library(mayfly_state SOURCES *.c LIBS mayfly_common mayfly_evidence)
