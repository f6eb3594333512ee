mayfly_library(mayfly_evidence SOURCES *.c LIBS mayfly_common PACKAGES libcrypto libarchive)
