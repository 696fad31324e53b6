// The names and fields of .NET's classes, from their metadata.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "holders/graph.hpp"
#include "runtimes/dotnet/abi.hpp"

namespace tenure::runtimes::dotnet {

struct Field {
  std::string name;  // as in the source, also for a property's or an async method's variable
  std::string declarer;
  uint32_t offset;
  uint8_t element_type;  // the first byte of its type's signature
};

struct Type {
  std::string name = "?";
  holders::Role role = holders::Role::kPlain;
  bool is_safe_handle = false;
  bool is_struct = false;
  Id element = 0;  // of an array
  std::vector<Id> arguments;
  std::vector<Field> fields;  // by offset, with those of its bases

  const Field* field(std::string_view field_name) const;
  // The last that begins at or before it.
  const Field* field_at(uint64_t offset) const;
};

struct StaticField {
  uintptr_t address;
  std::string type;
  std::string name;  // with that of its class
};

class Types {
 public:
  explicit Types(Interface* info) : info_(info) {}
  Types(const Types&) = delete;
  ~Types();

  const Type& operator[](Id type);
  std::string name_of_function(Id function);
  // The runtime lists no classes, so these are of the classes that have code which it compiled.
  std::vector<StaticField> static_fields();

 private:
  Interface* metadata_of(Id module);
  std::string name_of(Id module, Token type);
  void add_fields(Id type, Id module, Type& into);
  void add_static_fields(Id type, Id domain, std::vector<StaticField>& into);

  Interface* info_;
  std::map<Id, Interface*> metadata_;
  std::map<Id, Type> types_;
};

}  // namespace tenure::runtimes::dotnet
