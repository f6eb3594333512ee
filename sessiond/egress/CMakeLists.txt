mayfly_library(mayfly_policy SOURCES rules/*.c LIBS mayfly_common PACKAGES libidn2)
