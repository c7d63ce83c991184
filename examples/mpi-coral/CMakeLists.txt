cmake_minimum_required(VERSION 3.21)
project(mpi-coral C)

find_package(qdc REQUIRED)
find_package(MPI REQUIRED)
find_package(PNG REQUIRED)

qdc_add_bundle(coral SOURCE coral.qd.py TARGETS cpu EMBED)

add_executable(grow grow.c)
target_compile_features(grow PRIVATE c_std_11)
target_link_libraries(grow PRIVATE coral qdc::static MPI::MPI_C PNG::PNG)
