mayfly_program(mayfly-record SOURCES *.c LIBS mayfly_keys)
