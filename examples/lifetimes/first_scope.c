#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenure/tenure.h>

static tenure_status check(tenure_status status) {
  if (status >= 0) return status;
  fprintf(stderr, "%s: %s\n", tenure_status_name(status), tenure_last_error());
  exit(1);
}

int main(void) {
  tenure_handle request, input;
  check(tenure_scope_create(tenure_process_scope(), "request", TENURE_HERE, &request));
  tenure_buffer_options options = {.size = sizeof options, .site = TENURE_HERE, .name = "input"};
  check(tenure_allocate(request, 4096, &options, &input));

  tenure_lease lease = {.size = sizeof lease};
  check(tenure_lease_acquire(input, TENURE_READ_WRITE, TENURE_HERE, &lease));
  if (check(tenure_close(request)) == TENURE_HELD) {
    tenure_report* why;
    check(tenure_why(request, &why));
    puts(tenure_report_text(why));
    tenure_report_free(why);
  }
  memset(lease.address, 0, lease.bytes);     /* still valid */
  check(tenure_lease_release(lease.handle)); /* frees the buffer */
  return 0;
}
