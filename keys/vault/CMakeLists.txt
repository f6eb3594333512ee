file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
mayfly_library(mayfly_vault SOURCES ${sources} LIBS mayfly_keys PACKAGES fuse3)
target_compile_definitions(mayfly_vault PRIVATE FUSE_USE_VERSION=312)
mayfly_program(mayfly-vault SOURCES main.c LIBS mayfly_vault)
mayfly_unit_test(stream mayfly_vault)

# The same program with a key that the tests know. It is never installed.
if(MAYFLY_TESTS)
  add_executable(vault_with_known_key main.c ${PROJECT_SOURCE_DIR}/tests/e2e/known_key.c)
  mayfly_link(vault_with_known_key LIBS mayfly_vault)
  target_link_options(vault_with_known_key PRIVATE -Wl,--wrap=RAND_priv_bytes,--wrap=_exit)
  set_target_properties(vault_with_known_key PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endif()
