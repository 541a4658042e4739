# Run by cpack before it packs; see Package.cmake.
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
execute_process(COMMAND ${CMAKE_COMMAND} ${CPACK_GGPCM_CONFIGURE} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CMAKE_COMMAND} --build ${CPACK_GGPCM_PORTABLE_BUILD} --parallel ${cores}
                COMMAND_ERROR_IS_FATAL ANY)
