mayfly_library(mayfly_viewer SOURCES scene/*.c live/*.c recorder/*.c LIBS mayfly_image
  PACKAGES libvncserver vpx zlib)
mayfly_program(mayfly-viewer SOURCES main.c LIBS mayfly_viewer)
mayfly_library(mayfly_mux SOURCES mux/mux.c mux/repeat.c mux/webm.c LIBS mayfly_common
  PACKAGES libavformat libavcodec libavutil vpx)
mayfly_program(mayfly-mux SOURCES mux/main.c LIBS mayfly_mux)
mayfly_data(web web)
