/* C++ new and delete, by way of malloc and free, as the C++ library's own are. jemalloc and tcmalloc replace them with
 * versions that the agent would not see, so `tenure run` preloads this in front of those, and only then. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): these are whole definitions */
/* On failure the replaced operator takes over, to call the new-handler and throw. */
#define NEW(symbol)                                                                               \
  void* symbol(size_t bytes, void* nothrow) {                                                     \
    void* block = malloc(bytes ? bytes : 1);                                                      \
    return block ? block : ((void* (*)(size_t, void*))dlsym(RTLD_NEXT, #symbol))(bytes, nothrow); \
  }
#define ALIGNED_NEW(symbol)                                                                                          \
  void* symbol(size_t bytes, size_t alignment, void* nothrow) {                                                      \
    void* block = memalign(alignment, bytes ? bytes : 1);                                                            \
    return block ? block : ((void* (*)(size_t, size_t, void*))dlsym(RTLD_NEXT, #symbol))(bytes, alignment, nothrow); \
  }
#define DELETE(symbol) \
  void symbol(void* block) { free(block); }
/* NOLINTEND(bugprone-macro-parentheses) */

/* Each for objects and for arrays. Arguments that a form lacks are passed on unread. */
#define BOTH(DEFINE, object, array, parameters) DEFINE(object##parameters) DEFINE(array##parameters)
BOTH(NEW, _Znw, _Zna, m)
BOTH(NEW, _Znw, _Zna, mRKSt9nothrow_t)
BOTH(ALIGNED_NEW, _Znw, _Zna, mSt11align_val_t)
BOTH(ALIGNED_NEW, _Znw, _Zna, mSt11align_val_tRKSt9nothrow_t)
BOTH(DELETE, _Zdl, _Zda, Pv)
BOTH(DELETE, _Zdl, _Zda, Pvm)
BOTH(DELETE, _Zdl, _Zda, PvRKSt9nothrow_t)
BOTH(DELETE, _Zdl, _Zda, PvSt11align_val_t)
BOTH(DELETE, _Zdl, _Zda, PvmSt11align_val_t)
BOTH(DELETE, _Zdl, _Zda, PvSt11align_val_tRKSt9nothrow_t)
