add_subdirectory(screen)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/action/CMakeLists.txt)
  add_subdirectory(action)
  set(action_library mayfly_action)
endif()

mayfly_program(guest-agent
  SOURCES main.c desktop/*.c browser/*.c input/*.c inner/*.c grants/*.c
  LIBS ${action_library} mayfly_screen xdo m
  PACKAGES x11 xtst xi xdamage xfixes xkbcommon libcrypto)
