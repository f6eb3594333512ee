add_subdirectory(screen)
add_subdirectory(picker)

mayfly_data(guest data)

mayfly_library(mayfly_outline SOURCES outline/*.c LIBS mayfly_protocol)
mayfly_unit_test(outline mayfly_outline mayfly_protocol)

mayfly_program(guest-agent
  SOURCES main.c serve/*.c desktop/*.c surface/*.c chromium/*.c chromium/*/*.c
    input/*.c inner/*.c grants/*.c
  LIBS mayfly_protocol mayfly_outline mayfly_screen xdo m
  PACKAGES x11 xtst xfixes xkbcommon libcrypto)
add_dependencies(guest-agent mayfly-picker data_guest)

mayfly_program(guest-runner SOURCES runner/*.c LIBS mayfly_protocol)
mayfly_program(guest-renamer SOURCES renamer/*.c)
mayfly_program(guest-diff SOURCES diff/*.c PACKAGES libarchive zlib)

mayfly_unit_test(motion)
if(MAYFLY_TESTS)
  target_sources(test_motion PRIVATE desktop/motion.c)
endif()
