#include <ggml-cpp.h>

#include <cstdio>
#include <tenure/ggml.hpp>

int main() {
  const ggml_backend_ptr backend(ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr));
  const ggml_context_ptr context(ggml_init({.mem_size = 1 << 20, .no_alloc = true}));
  ggml_tensor* x = ggml_new_tensor_1d(context.get(), GGML_TYPE_F32, 2);
  ggml_tensor* length = ggml_sqrt(context.get(), ggml_sum(context.get(), ggml_sqr(context.get(), x)));
  ggml_cgraph* graph = ggml_new_graph(context.get());
  ggml_build_forward_expand(graph, length);

  const tenure::Scope model("model");
  tenure::GgmlAllocator allocator(model);  // for ggml_gallocr_new
  allocator.place(graph);                  // for ggml_gallocr_alloc_graph

  const float sides[] = {3, 4};
  ggml_backend_tensor_set(x, sides, 0, sizeof sides);
  ggml_backend_graph_compute(backend.get(), graph);
  std::printf("length %g\n", *ggml_get_data_f32(length));
}
