tenure_test(lifetime ASAN SOURCES rules_test.cpp model_test.cpp seams_test.cpp container_test.cpp scale_test.cpp
            LINK tenure_lifetime)
tenure_test(lifetime_races ASAN TSAN SOURCES races_test.cpp LINK tenure_lifetime)
# On its own, since it replaces operator new.
tenure_test(lifetime_faults ASAN SOURCES faults_test.cpp LINK tenure_lifetime)
# On its own, since the other tests set a window.
tenure_test(lifetime_pressure ASAN SOURCES pressure_test.cpp LINK tenure_lifetime)
