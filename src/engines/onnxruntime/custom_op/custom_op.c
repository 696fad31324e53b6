/* Python's module has ONNX Runtime linked in, and shows its C API only to a custom-op library. This one adds no ops. */
void* tenure_private_register_custom_ops(void* options, const void* api_base);

__attribute__((visibility("default"))) void* RegisterCustomOps(void* options, const void* api_base) {
  return tenure_private_register_custom_ops(options, api_base);
}
