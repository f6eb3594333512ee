mayfly_library(mayfly_keys SOURCES *.c LIBS mayfly_common PACKAGES libcrypto)
mayfly_unit_test(key mayfly_keys)
mayfly_unit_test(store mayfly_keys)

add_subdirectory(evidence)
add_subdirectory(record)
add_subdirectory(sealer)
add_subdirectory(vault)
