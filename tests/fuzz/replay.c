/* Stands in for libFuzzer's main: gives each named file to the target once. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

int main(int count, char** paths) {
  static uint8_t data[1 << 20];
  for (int index = 1; index < count; ++index) {
    fprintf(stderr, "%s\n", paths[index]);
    FILE* file = fopen(paths[index], "rb");
    if (!file) return EXIT_FAILURE;
    const size_t size = fread(data, 1, sizeof data, file);
    if (fclose(file) != 0 || size == sizeof data) return EXIT_FAILURE;
    LLVMFuzzerTestOneInput(data, size);
  }
  return count > 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
