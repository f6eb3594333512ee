mayfly_program(mayfly-minder SOURCES *.c)
