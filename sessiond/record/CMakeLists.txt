mayfly_library(mayfly_record SOURCES *.c LIBS mayfly_evidence)
mayfly_unit_test(record mayfly_record)
