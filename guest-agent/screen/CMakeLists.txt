mayfly_library(mayfly_shot_options SOURCES options/*.c LIBS mayfly_common)

# Pixels without X, shared with the viewer. Its loops are written for the vectorizer.
mayfly_library(mayfly_image SOURCES image/*.c LIBS mayfly_common yuv m
  PACKAGES libisal libturbojpeg zlib)
target_compile_options(mayfly_image PRIVATE -O3)

mayfly_library(mayfly_screen SOURCES *.c LIBS mayfly_image mayfly_shot_options
  PACKAGES xcb xcb-damage xcb-shm xcb-xfixes xcb-xinput)


mayfly_unit_test(image mayfly_image)
mayfly_unit_test(tiles mayfly_image)
mayfly_unit_test(shots mayfly_screen)
