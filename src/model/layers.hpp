#pragma once

#include "model/tensor_reader.hpp"

namespace tenure::model {

// Tells the families of layer `index` by the tensors that it has, and reads them. The layers before it must be read.
void read_layer(TensorReader& reader, const Transformer& shape, std::vector<Layer>& layers, size_t index);

}  // namespace tenure::model
