tenure_layer(lifetime tenure_record)
# In a unit of this size GCC would stop inlining before it reaches all hot paths.
target_compile_options(tenure_lifetime PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=200>)
