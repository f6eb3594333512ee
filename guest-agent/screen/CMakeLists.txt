mayfly_library(mayfly_screen SOURCES *.c LIBS mayfly_image mayfly_protocol
  PACKAGES xcb xcb-damage xcb-shm xcb-xfixes xcb-xinput)
mayfly_unit_test(shots mayfly_screen)
