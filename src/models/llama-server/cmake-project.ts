/**
 * Takes the place of llama.cpp's top CMakeLists.txt. It compiles only mtmd and llama-server, and links them against
 * the libraries that the variables `PREBUILT_NAME` point to. What it makes is put in the build's folder `bin`.
 */
export const CMAKE_PROJECT = `
cmake_minimum_required(VERSION 3.19)
project(llama.cpp C CXX)
find_package(Threads REQUIRED)

# What llama.cpp's own folders expect of its top file.
set(LLAMA_VERSION_BASE 0)
set(LLAMA_VERSION_MAJOR 0)
set(LLAMA_BUILD_COMMON ON)
set(LLAMA_SUBPROCESS ON)
include(cmake/build-info.cmake)
include(cmake/common.cmake)
include(cmake/license.cmake)
set(LLAMA_BUILD_NUMBER \${BUILD_NUMBER})
set(LLAMA_BUILD_COMMIT \${BUILD_COMMIT})

set(BUILD_SHARED_LIBS ON)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_PLATFORM_NO_VERSIONED_SONAME ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY_RELEASE \${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY_RELEASE \${CMAKE_BINARY_DIR}/bin)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
if(APPLE)
  set(CMAKE_INSTALL_RPATH @loader_path)
else()
  set(CMAKE_INSTALL_RPATH $ORIGIN)
endif()

# Not optimized, except for the files named at the end. A model's arithmetic is all in the prebuilt libraries.
set(CMAKE_CXX_FLAGS_RELEASE -DNDEBUG)
if(MSVC)
  add_compile_options(/utf-8 /bigobj)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
elseif(WIN32)
  message(FATAL_ERROR "The prebuilt libraries need Visual Studio's C++ compiler.")
endif()

# The prebuilt DLLs come without import libraries, so one is made from each DLL's list of exports.
function(make_import_library dll output)
  execute_process(COMMAND \${CMAKE_LINKER} /dump /exports \${dll} OUTPUT_VARIABLE dump COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "\\n +[0-9]+ +[0-9A-F]+ [0-9A-F]+ [^ \\r\\n]+" rows "\${dump}")
  list(TRANSFORM rows REPLACE "^.* " "")
  list(JOIN rows "\\n" names)
  get_filename_component(dll_name \${dll} NAME)
  file(WRITE \${output}.def "LIBRARY \\"\${dll_name}\\"\\nEXPORTS\\n\${names}\\n")
  execute_process(
    COMMAND \${CMAKE_AR} /def:\${output}.def /out:\${output} /machine:\${CMAKE_CXX_COMPILER_ARCHITECTURE_ID}
    COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(add_prebuilt name headers)
  add_library(\${name} SHARED IMPORTED)
  set_target_properties(\${name} PROPERTIES IMPORTED_LOCATION \${PREBUILT_\${name}})
  target_include_directories(\${name} INTERFACE \${headers})
  target_link_libraries(\${name} INTERFACE \${ARGN})
  if(WIN32)
    make_import_library(\${PREBUILT_\${name}} \${CMAKE_BINARY_DIR}/\${name}.lib)
    set_target_properties(\${name} PROPERTIES IMPORTED_IMPLIB \${CMAKE_BINARY_DIR}/\${name}.lib)
  endif()
endfunction()

configure_file(common/build-info.cpp.in build-info.cpp)
add_library(build-info STATIC \${CMAKE_BINARY_DIR}/build-info.cpp)
set_target_properties(build-info PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(build-info PRIVATE common)

add_subdirectory(vendor)
add_prebuilt(ggml-base ggml/include)
add_prebuilt(ggml ggml/include ggml-base)
add_prebuilt(llama include ggml)
add_prebuilt(llama-common common llama build-info vendor::nlohmann vendor::sheredom Threads::Threads)
target_compile_definitions(ggml-base INTERFACE GGML_SHARED GGML_BACKEND_SHARED)
target_compile_definitions(llama INTERFACE LLAMA_SHARED)
target_compile_definitions(llama-common INTERFACE LLAMA_SUBPROCESS)
add_subdirectory(tools/mtmd)
add_subdirectory(tools/ui)
add_subdirectory(tools/server)

# Most of the compiler's time would go on reading the same headers for each file, so files are compiled together.
# On Windows, the macros of windows.h would leak from one file into the next.
if(NOT WIN32)
  set_target_properties(mtmd server-context llama-server-impl PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()

# These loop over pixels or samples. A file with options of its own is compiled alone.
set(hot_files clip.cpp mtmd-audio.cpp mtmd-helper.cpp mtmd-helper-gen.cpp mtmd-image.cpp)
list(TRANSFORM hot_files PREPEND tools/mtmd/)
set_source_files_properties(\${hot_files} TARGET_DIRECTORY mtmd PROPERTIES COMPILE_OPTIONS -O2)
`
