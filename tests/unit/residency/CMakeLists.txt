tenure_test(residency ASAN TSAN SOURCES policy_test.cpp races_test.cpp LINK tenure_residency)
# It reads the process's real memory, which a sanitizer keeps from coming back, and to which an emulator adds its own.
if(NOT CMAKE_CROSSCOMPILING)
  tenure_test(models SOURCES models_test.cpp LINK tenure cuda_test_driver)
endif()
