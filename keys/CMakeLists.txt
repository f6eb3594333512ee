mayfly_library(mayfly_keys SOURCES *.c LIBS mayfly_common PACKAGES libcrypto)
