mayfly_library(mayfly_assets SOURCES assets.c LIBS mayfly_common)
mayfly_program(sessiond SOURCES *.c
  LIBS mayfly_state mayfly_spec wslay PACKAGES libmicrohttpd libcrypto)
mayfly_data(api openapi)
add_dependencies(sessiond data_api)
