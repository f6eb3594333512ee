mayfly_library(mayfly_keys SOURCES *.c LIBS mayfly_common PACKAGES libcrypto)

add_subdirectory(evidence)
add_subdirectory(record)
add_subdirectory(sealer)
file(GLOB vault_sources CONFIGURE_DEPENDS vault/*.c)
list(FILTER vault_sources EXCLUDE REGEX "/main\\.c$")
mayfly_library(mayfly_vault SOURCES ${vault_sources} LIBS mayfly_keys PACKAGES fuse3)
target_compile_definitions(mayfly_vault PRIVATE FUSE_USE_VERSION=312)
mayfly_program(mayfly-vault SOURCES vault/main.c LIBS mayfly_vault)

