tenure_layer(pool tenure_backend)
# Pairing the stores of block links into vectors makes an allocation slower.
set_source_files_properties(pool.cpp PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)
# Its hot functions inline all that they can see, which in a unit would be the slow paths too.
tenure_apart(pool.cpp)
