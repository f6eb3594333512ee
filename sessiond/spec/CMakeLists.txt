mayfly_library(mayfly_spec SOURCES *.c LIBS mayfly_protocol mayfly_policy mayfly_machine mayfly_evidence)
mayfly_unit_test(spec mayfly_spec)
