mayfly_library(mayfly_common SOURCES *.c PACKAGES glib-2.0 jansson libseccomp)
mayfly_unit_test(channel)
mayfly_unit_test(fields)
mayfly_unit_test(confine)
