mayfly_library(mayfly_keys SOURCES *.c LIBS mayfly_common PACKAGES libcrypto)

add_subdirectory(evidence)
add_subdirectory(record)
add_subdirectory(sealer)
