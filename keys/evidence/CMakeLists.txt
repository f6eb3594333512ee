mayfly_library(mayfly_evidence SOURCES *.c LIBS mayfly_files PACKAGES libcrypto libarchive)
