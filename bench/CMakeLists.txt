add_executable(ssyrk_floor ssyrk_floor.cpp)
target_link_libraries(ssyrk_floor PRIVATE decant::linalg PkgConfig::openblas)
decant_compile_options(ssyrk_floor)
