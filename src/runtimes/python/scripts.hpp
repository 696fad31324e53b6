// Runs tenure's own Python code inside the watched program. All of it needs the GIL, and only Python's stable ABI.
#pragma once

#include <span>
#include <string>

// For an engine's python_module.cpp: defines `name` as the text of a script in the same folder.
#define TENURE_EMBED_SCRIPT(name, path)                                  \
  extern "C" const char name[]; /* NOLINT(bugprone-macro-parentheses) */ \
  asm(".pushsection .rodata\n.hidden " #name "\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection")

namespace tenure::runtimes::python {

struct Object;

// A function for scripts to call. Python keeps its address.
struct Method {
  const char* name;
  Object* (*function)(Object* self, Object* arguments);
  int flags = 1;  // METH_VARARGS
  const char* documentation = nullptr;
};

// PyArg_ParseTuple, Py_BuildValue and PyObject_CallObject, once a Scripts has been made.
extern int (*parse)(Object* arguments, const char* format, ...);
extern Object* (*build)(const char* format, ...);
extern Object* (*call)(Object* function, Object* arguments);

// Global names that some scripts share. They are never released. Each call throws if Python lacks a function.
class Scripts {
 public:
  // The scripts see each method, and `module`.
  Scripts(Object* module, std::span<Method> methods);

  void define_path(const char* name, const std::string& path);
  // False if it raised.
  bool run(const char* source);

 private:
  void define(const char* name, Object* value);

  Object* names_;
};

// Takes what an extension's init function returned, and has `ready` called once the module is filled. That returns 0.
void when_filled(Object* result_of_init, int (*ready)(Object* module));

// The same for a module that is imported already, if it is. The caller has no GIL, and waits only briefly: `ready` is
// called whenever Python lets a thread of tenure's in.
void with_imported(const char* name, int (*ready)(Object* module));

}  // namespace tenure::runtimes::python
