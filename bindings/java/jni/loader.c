/* Chooses the process's one libtenure. It is apart from the shim, which cannot even load beside a copy that is too
 * old. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <jni.h>
#include <link.h>
#include <stdio.h>

#include "tenure/core.h"

static const char kSoname[] = "libtenure.so.1";

/* Returns 0 and describes the problem if there is one. */
static int load(const char* path, char* problem, size_t size) {
  void* library = dlopen(kSoname, RTLD_NOW | RTLD_NOLOAD);
  const int was_loaded = library != NULL;
  if (!library && !dlopen(path, RTLD_NOW)) {
    snprintf(problem, size, "%s cannot be loaded: %s", path, dlerror());
    return 0;
  }
  if (!library) library = dlopen(kSoname, RTLD_NOW | RTLD_NOLOAD);
  uint32_t (*level)(void) = library ? (uint32_t (*)(void))dlsym(library, "tenure_abi_level") : NULL;
  struct link_map* found = NULL;
  if (!level || dlinfo(library, RTLD_DI_LINKMAP, &found) != 0) {
    snprintf(problem, size, "%s is not %s", path, kSoname);
    return 0;
  }
  if (level() >= TENURE_ABI_LEVEL) return 1;
  const int length = snprintf(problem, size, "%s is too old: it has ABI level %u, and this jar needs %d", found->l_name,
                              level(), TENURE_ABI_LEVEL);
  if (was_loaded && length > 0 && (size_t)length < size) {
    snprintf(problem + length, size - (size_t)length,
             ". A process has only one copy, and that one was loaded before %s. Upgrade what loaded it, such as "
             "`tenure run`, or preload a newer copy with LD_PRELOAD",
             path);
  }
  return 0;
}

/* Takes a path, and fills `problem`; both are UTF-8 with a final zero. */
JNIEXPORT jboolean JNICALL Java_tenure_Loader_openCore(JNIEnv* env, jclass type, jbyteArray path, jbyteArray problem) {
  (void)type;
  jbyte* path_bytes = (*env)->GetByteArrayElements(env, path, NULL);
  if (!path_bytes) return JNI_FALSE;
  jbyte* problem_bytes = (*env)->GetByteArrayElements(env, problem, NULL);
  int loaded = 0;
  if (problem_bytes) {
    loaded = load((const char*)path_bytes, (char*)problem_bytes, (size_t)(*env)->GetArrayLength(env, problem));
    (*env)->ReleaseByteArrayElements(env, problem, problem_bytes, 0);
  }
  (*env)->ReleaseByteArrayElements(env, path, path_bytes, JNI_ABORT);
  return (jboolean)loaded;
}
