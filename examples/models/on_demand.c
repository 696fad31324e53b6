#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenure/tenure.h>

static int load(void* name, tenure_load* result) {
  printf("loading %s\n", (const char*)name);
  result->object = malloc(40 << 20);
  if (result->object) memset(result->object, 1, 40 << 20);
  return !result->object;
}

static int unload(void* model, void* name) {
  printf("unloading %s\n", (const char*)name);
  free(model);
  return 0;
}

int main(void) {
  char* names[] = {"english", "german"};
  tenure_models models;
  if (tenure_models_create("languages", "64M", &models) < 0) return 1;
  for (int at = 0; at < 2; ++at) {
    const tenure_model model = {sizeof model, TENURE_HERE, load, unload, names[at], "40M"};
    if (tenure_models_add(models, names[at], &model) < 0) return 1;
  }
  for (int request = 0; request < 4; ++request) {
    tenure_model_lease lease;
    void* model;
    if (tenure_models_lease(models, names[request / 2], 30000, TENURE_HERE, &lease, &model) < 0) return 1;
    printf("using %s\n", names[request / 2]);
    tenure_models_release(lease);
  }
  return tenure_models_close(models);
}
