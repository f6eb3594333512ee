find_library(HTTP_PARSER http_parser REQUIRED)

mayfly_library(mayfly_egress SOURCES approvals/*.c http/*.c net/*.c proxy/*.c secrets/*.c
  LIBS mayfly_policy ${HTTP_PARSER} PACKAGES openssl zlib libbrotlidec libzstd)
mayfly_program(mayfly-egress SOURCES main.c LIBS mayfly_egress)

mayfly_unit_test(paths mayfly_egress)
mayfly_unit_test(secrets mayfly_egress)
mayfly_unit_test(tls_end mayfly_egress)
