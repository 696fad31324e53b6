tenure_test(heap ASAN TSAN SOURCES heap_test.cpp races_test.cpp LINK tenure_heap)
# On its own, since it replaces operator new.
tenure_test(heap_faults ASAN SOURCES faults_test.cpp LINK tenure_heap)
