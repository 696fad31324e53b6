# Programs that know nothing of tenure, for the end-to-end tests to watch.
add_compile_options(-g)
# Tests compare the paths in their debug information, and the compiler's cache may hold another checkout's.
set(CMAKE_C_COMPILER_LAUNCHER "")
set(CMAKE_CXX_COMPILER_LAUNCHER "")

tenure_program(ort_client SOURCES ort_client.c LINK engine::onnxruntime)
tenure_program(ort_cpp_client SOURCES ort_cpp_client.cpp LINK engine::onnxruntime)
tenure_program(ort_sessions SOURCES ort_sessions.c LINK engine::onnxruntime)

# Finds whichever build of the engine it is given with dlsym, as P/Invoke and ctypes do.
tenure_program(ort_dlopen_client SOURCES ort_client.c LINK ${CMAKE_DL_LIBS})
target_compile_definitions(ort_dlopen_client PRIVATE LOAD_AT_RUN_TIME)
target_include_directories(ort_dlopen_client SYSTEM PRIVATE
                           $<TARGET_PROPERTY:engine::onnxruntime,INTERFACE_INCLUDE_DIRECTORIES>)

tenure_program(plain_program SOURCES plain_program.c LINK Threads::Threads ${CMAKE_DL_LIBS})
tenure_program(static_program SOURCES exit_seven.c LINK -static)
tenure_program(sanitized_program SOURCES exit_seven.c LINK -fsanitize=address)
target_compile_options(sanitized_program PRIVATE -fsanitize=address)
tenure_program(allocating_program SOURCES allocating_program.cpp LINK Threads::Threads)
tenure_program(llama_client SOURCES llama_client.c LINK engine::llama)
tenure_program(cuda_client SOURCES cuda_client.c LINK cuda_headers ${CMAKE_DL_LIBS})

tenure_program(torture SOURCES torture.c LINK Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(torture SYSTEM PRIVATE $<TARGET_PROPERTY:engine::onnxruntime,INTERFACE_INCLUDE_DIRECTORIES>)

tenure_program(shapes SOURCES shapes.c LINK Threads::Threads)
tenure_program(busy_list SOURCES busy_list.c LINK Threads::Threads)
tenure_program(static_shapes SOURCES shapes.c LINK Threads::Threads -static)

tenure_program(service SOURCES services/service.c LINK engine::onnxruntime Threads::Threads)
tenure_program(with_new SOURCES services/with_new.cpp)
tenure_program(with_dlclose SOURCES services/with_dlclose.c LINK -no-pie ${CMAKE_DL_LIBS})
target_compile_options(with_dlclose PRIVATE -fno-pie)
set_target_properties(with_dlclose PROPERTIES POSITION_INDEPENDENT_CODE OFF)
tenure_program(one_thread SOURCES services/one_thread.c)
tenure_program(static_thread SOURCES services/one_thread.c LINK -static)

# Its test builds it; this gives the linter its flags.
add_library(native_blocks MODULE EXCLUDE_FROM_ALL native_memory/blocks.c)
