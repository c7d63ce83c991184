# Each form of qdc_add_bundle, made in one folder and used in another.
cmake_minimum_required(VERSION 3.21)
project(outside C CXX)
find_package(qdc 0.1 REQUIRED)

add_subdirectory(kernels)

add_executable(embedded embedded.c)
target_link_libraries(embedded PRIVATE from-source from_manifest qdc::static)

add_executable(from_file from_file.cpp)
target_link_libraries(from_file PRIVATE loose qdc::shared)
target_compile_definitions(from_file PRIVATE BUNDLE="$<TARGET_PROPERTY:loose,QDC_BUNDLE>")
