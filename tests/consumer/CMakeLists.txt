# A separate project that uses ggpcm: an installed one, or, with -DGGPCM_GIT_URL=URL, one that it fetches and builds.
cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

if(GGPCM_GIT_URL)
  include(FetchContent)
  set(GGPCM_GIT_TAG main CACHE STRING "The branch, tag or commit to fetch")
  FetchContent_Declare(ggpcm GIT_REPOSITORY ${GGPCM_GIT_URL} GIT_TAG ${GGPCM_GIT_TAG})
  FetchContent_MakeAvailable(ggpcm)
else()
  find_package(ggpcm 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE ggpcm::ggpcm)
