// The C++ runtime's record of a thread's exceptions. The usual one is reached through the loader, which may allocate
// for that and ends the process if it cannot: just when std::bad_alloc is being thrown.
namespace {

struct Exceptions {
  void* caught;
  unsigned uncaught;
};

[[gnu::tls_model("initial-exec")]] constinit thread_local Exceptions exceptions{};

}  // namespace

extern "C" {
void* __cxa_get_globals() noexcept { return &exceptions; }       // NOLINT: the C++ ABI's name
void* __cxa_get_globals_fast() noexcept { return &exceptions; }  // NOLINT
}
