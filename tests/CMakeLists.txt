find_package(GTest REQUIRED)

add_library(test_main OBJECT support/main.cpp)
ggpcm_compile_options(test_main)
target_include_directories(test_main PUBLIC . ../src)
target_compile_definitions(test_main PUBLIC GGPCM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_main PUBLIC ggpcm GTest::gtest nlohmann_json::nlohmann_json ${GGPCM_PRIVATE_LIBRARIES})

# One program for each folder of *_test.cpp files. Suites whose names begin with "Serial" run on one rank alone.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
list(TRANSFORM test_sources REPLACE "/[^/]*$" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
foreach(folder ${folders})
  string(REPLACE "/" "_" name ${folder})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(test_${name} ${sources})
  ggpcm_compile_options(test_${name})
  target_compile_options(test_${name} PRIVATE -O0) # the slow references are small; compiling them is not
  target_link_libraries(test_${name} PRIVATE test_main)
  foreach(ranks 1 2 3 4)
    add_test(NAME ${name}.${ranks} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:test_${name}>
                                           $<$<NOT:$<EQUAL:${ranks},1>>:--gtest_filter=-Serial*> COMMAND_EXPAND_LISTS)
    set_tests_properties(${name}.${ranks} PROPERTIES PROCESSORS ${ranks} TIMEOUT 900)
  endforeach()
endforeach()
