# What crosses the guest's boundary, for the programs on both sides.
mayfly_library(mayfly_protocol SOURCES *.c LIBS mayfly_common PACKAGES xkbcommon libseccomp)
mayfly_unit_test(action mayfly_protocol)
mayfly_unit_test(event mayfly_protocol)

# Pixels without X, for the viewer too. Its loops are written for the vectorizer.
mayfly_library(mayfly_image SOURCES image/*.c LIBS mayfly_common yuv m
  PACKAGES libisal libturbojpeg zlib)
target_compile_options(mayfly_image PRIVATE -O3)
mayfly_unit_test(image mayfly_image)
mayfly_unit_test(tiles mayfly_image)
