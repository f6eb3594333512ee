mayfly_program(mayfly-sealer SOURCES *.c LIBS mayfly_evidence)
