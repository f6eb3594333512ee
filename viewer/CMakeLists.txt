mayfly_library(mayfly_viewer SOURCES server/*.c LIBS mayfly_image PACKAGES libvncserver vpx zlib)
mayfly_program(mayfly-viewer SOURCES main.c LIBS mayfly_viewer)
mayfly_program(mayfly-mux SOURCES mux/*.c PACKAGES libavformat libavcodec libavutil vpx)
mayfly_data(web web)
