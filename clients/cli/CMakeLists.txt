mayfly_program(mayfly DESTINATION bin SOURCES *.c
  LIBS mayfly_assets mayfly_evidence mayfly_guest
  PACKAGES libsoup-3.0 gio-unix-2.0)
