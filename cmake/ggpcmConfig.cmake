# Defines the target ggpcm::ggpcm. Libraries without a CMake package are linked from where ggpcm's build found them.
include(CMakeFindDependencyMacro)
enable_language(C) # FindHDF5 needs it
set(MPI_CXX_SKIP_MPICXX ON)
set(HDF5_PREFER_PARALLEL ON)
find_dependency(MPI COMPONENTS CXX)
find_dependency(HDF5 COMPONENTS C HL)
find_dependency(Eigen3 3.4 NO_MODULE)
find_dependency(fmt)
include(${CMAKE_CURRENT_LIST_DIR}/ggpcmTargets.cmake)
