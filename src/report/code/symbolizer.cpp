#include "report/code/symbolizer.hpp"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#define HAVE_DECL_BASENAME 1  // or it declares another
#include <demangle.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>

#include "base/proc.hpp"
#include "base/text.hpp"

namespace tenure::report {
namespace {

template <class T>
using Malloced = std::unique_ptr<T, decltype([](T* block) { std::free(block); })>;

// "ns::Model::run(int) const" as "ns::Model::run", for C++ and Rust. Go's names are readable as they are.
std::string readable_name(const char* symbol) {
  std::string name(symbol);
  // The version of a symbol, and what the compiler has split off a function.
  for (const char* suffix : {"@", ".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm.", ".abi0"})
    name.resize(std::min(name.size(), name.find(suffix, 1)));
  const Malloced<char> demangled(cplus_demangle(name.c_str(), DMGL_AUTO));
  return demangled ? demangled.get() : name;
}

std::string function_name(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  const char* name = dwarf_formstring(dwarf_attr_integrate(&function, DW_AT_linkage_name, &attribute));
  if (!name) name = dwarf_diename(&function);
  return name ? readable_name(name) : "";
}

uint32_t number_of(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value);
  return static_cast<uint32_t>(value);
}

std::string source_path(Dwarf_Die& unit, const char* file) {
  if (!file) return {};
  Dwarf_Attribute attribute;
  const char* folder = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
  return (std::filesystem::path(folder && *folder == '/' ? folder : "") / file).lexically_normal();
}

// The functions that contain the address, outermost first. dwarf_getscopes misses those inside namespaces and
// local classes, such as lambdas, so this walks the tree itself.
bool find_functions(Dwarf_Die& parent, Dwarf_Addr address, std::vector<Dwarf_Die>& found, int depth = 0) {
  Dwarf_Die entry;
  if (depth > 256 || dwarf_child(&parent, &entry) != 0) return false;
  do {
    const int tag = dwarf_tag(&entry);
    const bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
    if (is_function && dwarf_haspc(&entry, address) > 0) {
      if (tag == DW_TAG_subprogram) found.clear();
      found.push_back(entry);
      find_functions(entry, address, found, depth + 1);
      return true;
    }
    if (tag != DW_TAG_inlined_subroutine && find_functions(entry, address, found, depth + 1)) return true;
  } while (dwarf_siblingof(&entry, &entry) == 0);
  return false;
}

}  // namespace

class Symbolizer::Image {
 public:
  Image(const Frame& frame, bool lines, const Opener& open_module) {
    static const Dwfl_Callbacks with_lines{.find_debuginfo = dwfl_standard_find_debuginfo};
    static const Dwfl_Callbacks by_build_id{.find_debuginfo = dwfl_build_id_find_debuginfo};
    static const Dwfl_Callbacks symbols_only{.find_debuginfo = [](Dwfl_Module*, void**, const char*, Dwarf_Addr,
                                                                  const char*, const char*, GElf_Word,
                                                                  char**) { return -1; }};
    const Descriptor opened = open_module ? open_module(frame.module) : Descriptor();
    const std::string path = open_module ? proc::path_through(opened) : frame.module;
    if (struct stat status{}; stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
    session_.reset(dwfl_begin(!lines ? &symbols_only : open_module ? &by_build_id : &with_lines));
    if (!session_) return;
    module_ = dwfl_report_elf(session_.get(), "module", path.c_str(), -1, 0, true);
    dwfl_report_end(session_.get(), nullptr, nullptr);
    if (module_ && build_id() != frame.build_id) module_ = nullptr;
    if (!module_) session_.reset();  // it holds a descriptor and a mapping
  }

  bool usable() const { return module_ != nullptr; }

  std::string symbol_at(uint64_t address) const {
    GElf_Off offset = 0;
    GElf_Sym symbol{};
    const char* name = dwfl_module_addrinfo(module_, address, &offset, &symbol, nullptr, nullptr, nullptr);
    // In a stripped library the nearest symbol may be another function's.
    return name && offset < symbol.st_size ? readable_name(name) : "";
  }

  std::vector<Frame> source_of(Frame frame) const {
    Dwarf_Addr bias = 0;
    Dwarf* debug = dwfl_module_getdwarf(module_, &bias);
    const Dwarf_Addr address = frame.address - bias;
    Dwarf_Die unit;
    if (!debug || !find_unit(debug, address, unit)) return {frame};
    if (Dwarf_Line* line = dwarf_getsrc_die(&unit, address)) {
      int number = 0;
      dwarf_lineno(line, &number);
      frame.line = static_cast<uint32_t>(number);
      frame.file = source_path(unit, dwarf_linesrc(line, nullptr, nullptr));
    }
    std::vector<Dwarf_Die> functions;
    find_functions(unit, address, functions);
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(&unit, &files, nullptr);
    std::vector<Frame> frames;
    for (; !functions.empty() && dwarf_tag(&functions.back()) == DW_TAG_inlined_subroutine; functions.pop_back()) {
      frames.push_back(frame);
      frames.back().function = function_name(functions.back());
      frame.line = number_of(functions.back(), DW_AT_call_line);
      frame.file =
          source_path(unit, dwarf_filesrc(files, number_of(functions.back(), DW_AT_call_file), nullptr, nullptr));
    }
    if (frame.function.empty() && !functions.empty()) frame.function = function_name(functions.back());
    frames.push_back(frame);
    return frames;
  }

 private:
  std::string build_id() const {
    const unsigned char* bytes = nullptr;
    GElf_Addr unused = 0;
    dwfl_module_getelf(module_, &unused);
    std::string hex;
    for (int at = 0, length = dwfl_module_build_id(module_, &bytes, &unused); at < length; ++at) {
      hex += strf("{:02x}", bytes[at]);
    }
    return hex;
  }

  static bool find_unit(Dwarf* debug, Dwarf_Addr address, Dwarf_Die& unit) {
    if (dwarf_addrdie(debug, address, &unit) && dwarf_haspc(&unit, address) > 0) return true;
    // Clang writes no index of addresses.
    for (Dwarf_CU* next = nullptr; dwarf_get_units(debug, next, &next, nullptr, nullptr, &unit, nullptr) == 0;) {
      if (dwarf_haspc(&unit, address) > 0) return true;
    }
    return false;
  }

  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{nullptr, dwfl_end};
  Dwfl_Module* module_ = nullptr;
};

// Left to itself, libdw would ask a server for debug information.
Symbolizer::Symbolizer(bool gives_names, Opener open_module)
    : gives_names_(gives_names), open_module_(std::move(open_module)) {
  unsetenv("DEBUGINFOD_URLS");
}

Symbolizer::~Symbolizer() = default;

std::string Symbolizer::variable_at(const Frame& place) {
  const std::string name = resolve(place, false).front().function;
  return name.substr(0, name.rfind("[abi:"));
}

Symbolizer::Image& Symbolizer::image_of(const Frame& frame, bool lines) {
  std::unique_ptr<Image>& image = images_[{frame.module, frame.build_id, lines}];
  if (!image) image = std::make_unique<Image>(frame, lines, open_module_);
  return *image;
}

const std::string& Symbolizer::function_at(const Frame& frame) {
  const auto [entry, is_new] = functions_.try_emplace({frame.module, frame.build_id, frame.address});
  if (is_new && !frame.module.empty() && image_of(frame, false).usable())
    entry->second = image_of(frame, false).symbol_at(frame.address);
  return entry->second;
}

std::vector<Frame> Symbolizer::resolve(const Frame& frame, bool lines) {
  if (frame.module.empty() || !gives_names_) return {frame};
  const Image& image = image_of(frame, lines);
  if (!image.usable()) {
    if (lines) notices_.insert(strf("{} is gone or was rebuilt, so its frames have no names.", frame.module));
    return {frame};
  }
  Frame named = frame;
  named.function = image.symbol_at(frame.address);
  return lines ? image.source_of(named) : std::vector{named};
}

}  // namespace tenure::report
