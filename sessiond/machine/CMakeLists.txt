mayfly_library(mayfly_machine SOURCES *.c LIBS mayfly_protocol)
