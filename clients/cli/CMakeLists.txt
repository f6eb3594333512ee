mayfly_program(mayfly DESTINATION bin SOURCES main.c)
