# Finds every library. On a cluster, point CMAKE_PREFIX_PATH at the site's modules.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED)
set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 REQUIRED COMPONENTS C HL)
if(NOT HDF5_IS_PARALLEL)
  message(FATAL_ERROR "ggpcm needs a parallel build of HDF5")
endif()
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
if(GGPCM_COMMAND OR GGPCM_TESTS)
  find_package(CLI11 REQUIRED)
  find_package(tomlplusplus REQUIRED)
  find_package(nlohmann_json REQUIRED)
endif()

# These have no CMake package, or one that is broken on Debian 12.
find_library(GGPCM_OPENBLAS openblas REQUIRED)
find_library(GGPCM_SCALAPACK NAMES scalapack-openmpi scalapack REQUIRED)
find_library(GGPCM_FFTW fftw3 REQUIRED)
find_library(GGPCM_FFTW_MPI fftw3_mpi REQUIRED)
find_library(GGPCM_NETCDF NAMES netcdf_mpi netcdf REQUIRED)
find_library(GGPCM_LBFGSB lbfgsb REQUIRED)
find_path(GGPCM_FFTW_INCLUDE fftw3-mpi.h REQUIRED)
find_path(GGPCM_NETCDF_INCLUDE netcdf_par.h REQUIRED HINTS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/netcdf/mpi/include)
find_path(GGPCM_RANDOM123_INCLUDE Random123/philox.h REQUIRED)
find_path(GGPCM_NANOFLANN_INCLUDE nanoflann.hpp REQUIRED)

set(GGPCM_PRIVATE_INCLUDES ${GGPCM_FFTW_INCLUDE} ${GGPCM_NETCDF_INCLUDE} ${GGPCM_RANDOM123_INCLUDE}
                           ${GGPCM_NANOFLANN_INCLUDE})
set(GGPCM_PRIVATE_LIBRARIES ${GGPCM_NETCDF} hdf5::hdf5_hl hdf5::hdf5 ${GGPCM_FFTW_MPI} ${GGPCM_FFTW} ${GGPCM_SCALAPACK}
                            ${GGPCM_LBFGSB} ${GGPCM_OPENBLAS})
