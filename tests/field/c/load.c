// The traffic of a pair: 60 requests over six seconds, each on a thread of its own.
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void service_start(const char* models, bool healthy);
void* service_handle(void* request);

int main(void) {
  const char* twin = getenv("TWIN");
  service_start(getenv("MODELS"), twin && strcmp(twin, "healthy") == 0);
  for (int request = 0; request < 60; ++request) {
    pthread_t worker;
    if (pthread_create(&worker, NULL, service_handle, &request) != 0) return 1;
    usleep(100000);
    pthread_join(worker, NULL);
  }
  usleep(500000);
  return 0;
}
