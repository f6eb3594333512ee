mayfly_library(mayfly_action SOURCES *.c LIBS mayfly_common PACKAGES xkbcommon)
mayfly_unit_test(action mayfly_action)
