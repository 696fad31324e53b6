# The hooks are linked into the program, in front of the real engine. It replaces operator new.
tenure_test(hook_faults SOURCES faults_test.cpp LINK tenure_engine_hooks -Wl,--no-as-needed engine::onnxruntime)
