# A client written for SPIRV-Tools.
cmake_minimum_required(VERSION 3.14)
project(client C)
find_package(SPIRV-Tools-opt REQUIRED)
add_executable(client interface.c)
target_link_libraries(client SPIRV-Tools-opt pthread)
