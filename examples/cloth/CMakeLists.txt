cmake_minimum_required(VERSION 3.21)
project(cloth CXX)

find_package(qdc REQUIRED)
find_package(PNG REQUIRED)

set(CLOTH_TARGETS "" CACHE STRING "What to compile the kernels for, if not for every device")
qdc_add_bundle(cloth SOURCE cloth.qd.py TARGETS ${CLOTH_TARGETS} EMBED)

add_executable(drape drape.cpp)
target_compile_features(drape PRIVATE cxx_std_17)
target_link_libraries(drape PRIVATE cloth qdc::static PNG::PNG)
