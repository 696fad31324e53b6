/* Replaces the JVM of `java -jar tenure.jar` with the command. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <jni.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* `words` has the program's path and then its arguments from the name on, each with a final zero. Returns only on
 * failure, with the reason. */
JNIEXPORT jstring JNICALL Java_tenure_Launcher_exec(JNIEnv* env, jclass type, jbyteArray words, jintArray unwanted,
                                                    jlong blocked) {
  (void)type;
  for (jsize index = 0; index < (*env)->GetArrayLength(env, unwanted); ++index) {
    jint descriptor = -1;
    (*env)->GetIntArrayRegion(env, unwanted, index, 1, &descriptor);
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  }
  const jsize size = (*env)->GetArrayLength(env, words);
  char* text = malloc((size_t)size);
  char** list = calloc((size_t)size + 1, sizeof *list);
  int error = ENOMEM;
  if (text && list) {
    (*env)->GetByteArrayRegion(env, words, 0, size, (jbyte*)text);
    size_t count = 0;
    for (char* word = text; word < text + size; word += strlen(word) + 1) list[count++] = word;

    /* The JVM's handlers end with the exec, but this thread's mask would outlast it. */
    sigset_t mask, before;
    sigemptyset(&mask);
    for (int number = 1; number <= 64; ++number) {
      if ((unsigned long long)blocked >> (number - 1) & 1) sigaddset(&mask, number);
    }
    sigprocmask(SIG_SETMASK, &mask, &before);
    execv(text, list + 1);
    error = errno;
    sigprocmask(SIG_SETMASK, &before, NULL);
  }
  free(text);
  free((void*)list);
  return (*env)->NewStringUTF(env, strerror(error));
}
