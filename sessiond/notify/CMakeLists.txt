mayfly_program(mayfly-notify SOURCES *.c PACKAGES libsoup-3.0)
