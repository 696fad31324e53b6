#include <stdio.h>
#include <tenure/tenure.h>

int main(void) {
  tenure_set_budget(tenure_process_scope(), TENURE_HOST, 64 << 20);
  void* tensor = tenure_malloc(48 << 20);
  if (!tenure_malloc(32 << 20)) puts(tenure_last_error());
  tenure_free(tensor);
  tenure_trim();
  return 0;
}
