mayfly_library(mayfly_assets SOURCES assets.c LIBS mayfly_common)
