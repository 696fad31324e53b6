#include "runtimes/dotnet/types.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/utf16.hpp"

namespace tenure::runtimes::dotnet {
namespace {

using holders::Role;

struct Name {
  static constexpr uint32_t kLongest = 255;
  std::array<char16_t, kLongest + 1> letters{};
  uint32_t length = 0;

  std::string text() const { return to_utf8(letters.data()); }
};

// The compiler makes "<Executor>k__BackingField" of a property, and "<model>5__2" of a variable.
std::string as_in_source(const std::string& name) {
  const size_t end = name.find('>');
  if (name == "<>4__this") return "this";
  return name.starts_with('<') && end != std::string::npos && end > 1 && name[1] != '<' ? name.substr(1, end - 1)
                                                                                        : name;
}

// Without its namespace. A class that the compiler made goes by its method or by the class around it.
std::string short_name(const std::string& type) {
  const size_t made = std::min(type.size(), type.find(".<"));
  const std::string outer = type.substr(0, made);
  const std::string method = made == type.size() ? "" : as_in_source(type.substr(made + 1));
  return outer.substr(outer.rfind('.') + 1) + (method.empty() || method.starts_with('<') ? "" : "." + method);
}

Role role_of(const std::string& name, bool is_nested) {
  if (name == "Microsoft.Extensions.Caching.Memory.MemoryCache") return Role::kCollection;
  if (name.starts_with("Microsoft.Extensions.Caching.Memory.")) return Role::kInside;
  if (!name.starts_with("System.Collections.")) return Role::kPlain;
  return is_nested || name.ends_with("Node") || name.ends_with("Segment") ? Role::kInside : Role::kCollection;
}

}  // namespace

const Field* Type::field(std::string_view field_name) const {
  const auto found = std::ranges::find(fields, field_name, &Field::name);
  return found == fields.end() ? nullptr : &*found;
}

const Field* Type::field_at(uint64_t offset) const {
  const auto after = std::ranges::upper_bound(fields, offset, {}, &Field::offset);
  return after == fields.begin() ? nullptr : &*(after - 1);
}

Types::~Types() {
  for (const auto& [module, metadata] : metadata_) {
    if (metadata) kRelease(metadata);
  }
}

Interface* Types::metadata_of(Id module) {
  const auto [entry, is_new] = metadata_.try_emplace(module);
  if (is_new && kGetModuleMetaData(info_, module, 0, &kMetadataImport, &entry->second) < 0) entry->second = nullptr;
  return entry->second;
}

std::string Types::name_of(Id module, Token type) {
  Interface* metadata = metadata_of(module);
  Name name;
  Token other = 0;
  if (!metadata ||
      kGetTypeDefProps(metadata, type, name.letters.data(), Name::kLongest, &name.length, nullptr, nullptr) < 0)
    return "?";
  const std::string own = name.text().substr(0, name.text().find('`'));
  return kGetNestedClassProps(metadata, type, &other) == 0 && other != type ? name_of(module, other) + "." + own : own;
}

void Types::add_fields(Id type, Id module, Type& into) {
  Interface* metadata = metadata_of(module);
  uint32_t count = 0;
  uint32_t size = 0;
  if (!metadata || kGetClassLayout(info_, type, nullptr, 0, &count, &size) < 0) return;
  std::vector<FieldOffset> offsets(count);
  if (count == 0 || kGetClassLayout(info_, type, offsets.data(), count, &count, &size) < 0) return;
  for (const auto& [token, offset] : offsets) {
    Name name;
    const uint8_t* signature = nullptr;
    uint32_t length = 0;
    if (kGetFieldProps(metadata, token, nullptr, name.letters.data(), Name::kLongest, &name.length, nullptr, &signature,
                       &length, nullptr, nullptr, nullptr) >= 0 &&
        length > 1)
      into.fields.push_back({as_in_source(name.text()), short_name(into.name), offset, signature[1]});
  }
  std::ranges::sort(into.fields, {}, &Field::offset);
}

const Type& Types::operator[](Id type) {
  const auto [entry, is_new] = types_.try_emplace(type);
  Type& found = entry->second;
  uint32_t element_type = 0;
  uint32_t count = 0;
  if (!is_new || !type) return found;
  if (kIsArrayClass(info_, type, &element_type, &found.element, &count) == 0) {
    found.name = (*this)[found.element].name + "[]";
    found.role = Role::kArray;
    return found;
  }
  Id module = 0;
  Id parent = 0;
  Token token = 0;
  Token outer = 0;
  found.arguments.resize(4);
  if (kGetClassIDInfo2(info_, type, &module, &token, &parent, 4, &count, found.arguments.data()) < 0) return found;
  found.arguments.resize(std::min(count, 4U));
  const Type& base = (*this)[parent];
  found.name = name_of(module, token);
  found.role =
      role_of(found.name, metadata_of(module) && kGetNestedClassProps(metadata_of(module), token, &outer) == 0);
  if (found.role == Role::kPlain) found.role = found.name == "System.Delegate" ? Role::kArray : base.role;
  found.is_safe_handle = base.is_safe_handle || found.name == "System.Runtime.InteropServices.SafeHandle";
  found.is_struct = base.name == "System.ValueType";
  found.fields = base.fields;
  add_fields(type, module, found);
  return found;
}

std::string Types::name_of_function(Id function) {
  Id type = 0;
  Id module = 0;
  Token token = 0;
  Token declarer = 0;
  Name name;
  if (!function || kGetFunctionInfo(info_, function, &type, &module, &token) < 0 || !metadata_of(module) ||
      kGetMethodProps(metadata_of(module), token, &declarer, name.letters.data(), Name::kLongest, &name.length, nullptr,
                      nullptr, nullptr, nullptr, nullptr) < 0) {
    return "a method";
  }
  const std::string owner = short_name(name_of(module, declarer));
  return name.text() == "MoveNext" ? owner : owner + "." + as_in_source(name.text());
}

void Types::add_static_fields(Id type, Id domain, std::vector<StaticField>& into) {
  constexpr uint32_t kStatic = 0x10, kConstant = 0x40, kInFile = 0x100;
  Id module = 0;
  Token token = 0;
  uint32_t count = 0;
  if (kGetClassIDInfo2(info_, type, &module, &token, nullptr, 0, &count, nullptr) < 0 || !metadata_of(module)) return;
  Interface* metadata = metadata_of(module);
  void* position = nullptr;
  for (Token field = 0; kEnumFields(metadata, &position, token, &field, 1, &count) == 0 && count == 1;) {
    Name name;
    uint32_t flags = 0;
    uintptr_t address = 0;
    if (kGetFieldProps(metadata, field, nullptr, name.letters.data(), Name::kLongest, &name.length, &flags, nullptr,
                       nullptr, nullptr, nullptr, nullptr) < 0 ||
        (flags & (kStatic | kConstant | kInFile)) != kStatic ||
        kGetAppDomainStaticAddress(info_, type, field, domain, &address) < 0 || address % sizeof address) {
      continue;
    }
    std::string owner = name_of(module, token);
    into.push_back({address, owner, short_name(owner) + "." + as_in_source(name.text())});
  }
  kCloseEnum(metadata, position);
}

// Those of an assembly that can be unloaded move, and are left out.
std::vector<StaticField> Types::static_fields() {
  std::set<std::pair<Id, Id>> types;
  Interface* functions = nullptr;
  if (kEnumJITedFunctions(info_, &functions) < 0) return {};
  CompiledFunction compiled{};
  for (uint32_t count = 0; kNextFunctions(functions, 1, &compiled, &count) == 0 && count == 1;) {
    Id type = 0;
    Id module = 0;
    Token token = 0;
    if (kGetFunctionInfo(info_, compiled.function, &type, &module, &token) >= 0 && type) types.emplace(module, type);
  }
  kRelease(functions);
  std::vector<StaticField> fields;
  for (const auto& [module, type] : types) {
    Id assembly = 0;
    Id domain = 0;
    uint32_t flags = 0;
    if (kGetModuleInfo2(info_, module, nullptr, 0, nullptr, nullptr, &assembly, &flags) >= 0 &&
        !(flags & kCollectibleModule) &&
        kGetAssemblyInfo(info_, assembly, 0, nullptr, nullptr, &domain, nullptr) >= 0) {
      add_static_fields(type, domain, fields);
    }
  }
  return fields;
}

}  // namespace tenure::runtimes::dotnet
