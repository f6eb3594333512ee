# Compiler settings and the few kinds of target. The build tree is laid out like an installation,
# so that programs find each other in the same way in both.

option(MAYFLY_TESTS "Build the unit tests" ON)
option(MAYFLY_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(MAYFLY_FUZZ "Build the libFuzzer targets too; needs clang and MAYFLY_SANITIZE" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE MAYFLY_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Werror -Wshadow -Wformat=2 -Wstrict-prototypes
  -Wmissing-prototypes -Wvla -Wno-unused-parameter -Wno-missing-field-initializers
  -fstack-protector-strong -fstack-clash-protection -ffunction-sections -fdata-sections)
add_link_options($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-pie>
  -Wl,-z,relro,-z,now,--as-needed,--gc-sections)
if(CMAKE_C_COMPILER_ID STREQUAL Clang)
  add_compile_options(-Wno-unused-variable) # it says so of one that exists for its cleanup
endif()
if(MAYFLY_SANITIZE)
  set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O1 -g1")
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
    -fno-omit-frame-pointer $<$<BOOL:${MAYFLY_FUZZ}>:-fsanitize=fuzzer-no-link>)
  add_link_options(-fsanitize=address,undefined)
else()
  add_compile_definitions(_FORTIFY_SOURCE=2)
endif()
include_directories(${PROJECT_SOURCE_DIR})

find_package(PkgConfig REQUIRED)
enable_testing()

# mayfly_link(TARGET [LIBS target...] [PACKAGES pkg-config-name...])
function(mayfly_link target)
  cmake_parse_arguments(ARG "" "" "LIBS;PACKAGES" ${ARGN})
  target_link_libraries(${target} PUBLIC ${ARG_LIBS})
  foreach(package IN LISTS ARG_PACKAGES)
    string(MAKE_C_IDENTIFIER "PKG_${package}" prefix)
    if(NOT TARGET PkgConfig::${prefix})
      pkg_check_modules(${prefix} REQUIRED QUIET IMPORTED_TARGET GLOBAL ${package})
    endif()
    target_link_libraries(${target} PUBLIC PkgConfig::${prefix})
  endforeach()
endfunction()

# mayfly_library(NAME SOURCES pattern... [LIBS ...] [PACKAGES ...])
function(mayfly_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBS;PACKAGES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_SOURCES})
  add_library(${name} STATIC ${sources})
  mayfly_link(${name} LIBS ${ARG_LIBS} PACKAGES ${ARG_PACKAGES})
endfunction()

# mayfly_program(NAME [DESTINATION dir] SOURCES pattern... [LIBS ...] [PACKAGES ...])
function(mayfly_program name)
  cmake_parse_arguments(ARG "" "DESTINATION" "SOURCES;LIBS;PACKAGES" ${ARGN})
  if(NOT ARG_DESTINATION)
    set(ARG_DESTINATION libexec/mayfly)
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_SOURCES})
  add_executable(${name} ${sources})
  if(MAYFLY_SANITIZE)
    target_sources(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests/fuzz/support/sanitizer_options.c)
  endif()
  mayfly_link(${name} LIBS ${ARG_LIBS} mayfly_common PACKAGES ${ARG_PACKAGES})
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${ARG_DESTINATION})
  install(TARGETS ${name} RUNTIME DESTINATION ${ARG_DESTINATION})
endfunction()

# mayfly_data(NAME DIRECTORY): DIRECTORY's files become share/mayfly/NAME.
function(mayfly_data name directory)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${directory})
  set(target ${PROJECT_BINARY_DIR}/share/mayfly/${name})
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${source}/*)
  add_custom_command(OUTPUT ${name}.stamp DEPENDS ${files}
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${target}
    COMMAND ${CMAKE_COMMAND} -E copy_directory ${source} ${target}
    COMMAND ${CMAKE_COMMAND} -E touch ${name}.stamp)
  add_custom_target(data_${name} ALL DEPENDS ${name}.stamp)
  install(DIRECTORY ${source}/ DESTINATION share/mayfly/${name} PATTERN __pycache__ EXCLUDE)
endfunction()

# mayfly_unit_test(NAME library...): builds and registers tests/unit/test_NAME.c.
function(mayfly_unit_test name)
  if(MAYFLY_TESTS)
    add_executable(test_${name} ${PROJECT_SOURCE_DIR}/tests/unit/test_${name}.c)
    mayfly_link(test_${name} LIBS ${ARGN} mayfly_common PACKAGES cmocka)
    set_target_properties(test_${name} PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${name} COMMAND test_${name})
  endif()
endfunction()
