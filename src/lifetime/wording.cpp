#include "lifetime/wording.hpp"

#include "base/text.hpp"
#include "base/units.hpp"
#include "lifetime/sites.hpp"

namespace tenure::lifetime {
namespace {

constexpr size_t kMaxPathLength = 512;

std::string label(bool is_scope, std::string_view type, std::string_view name) {
  if (is_scope) return scope_label(name);
  return name.empty() ? printable(type) : strf("{} \"{}\"", printable(type), printable(name));
}

}  // namespace

Entry entry_of(const Node& node, uint32_t role, bool with_path) {
  Entry entry{.role = role,
              .kind = kind_of(node.handle()),
              .state = public_state(node),
              .accuracy = node.accuracy,
              .space = node.space,
              .site = node.site,
              .handle = node.handle(),
              .bytes = node.bytes,
              .type = std::string(node.type_name()),
              .name = node.name};
  const Scope& scope = node.scope();
  if (with_path) entry.scope = path_of(scope);
  if (node.is_scope() && !scope.accounts.empty()) {
    entry.bytes = scope.accounts[0].used;
    entry.limit_bytes = scope.accounts[0].limit;
  }
  return entry;
}

std::string path_of(const Scope& scope) {
  std::string path = scope.name;
  for (const Scope* above = scope.parent; above && above->parent; above = above->parent) {
    if (path.size() > kMaxPathLength) return ".../" + path;
    path.insert(0, above->name + "/");
  }
  return path;
}

std::string label(const Node& node) { return label(node.is_scope(), node.type_name(), node.name); }

std::string label(const Entry& entry) { return label(entry.kind == TENURE_KIND_SCOPE, entry.type, entry.name); }

std::string scope_label(std::string_view path) {
  return path.empty() ? "the process scope" : strf("scope \"{}\"", printable(path));
}

std::string place_of(StackId site) {
  const Frame frame = frame_of(site);
  if (frame.file.empty()) return frame.function.empty() ? "" : " in " + printable(frame.function);
  std::string place = " at " + printable(file_name(frame.file));
  if (frame.line) place += strf(":{}", frame.line);
  if (!frame.function.empty()) place += strf(" ({})", printable(frame.function));
  return place;
}

std::string summary(const Entry& entry) {
  const std::string place = place_of(entry.site);
  if (entry.kind == TENURE_KIND_LEASE) {
    return strf("a {}{}{}", entry.type, place.empty() ? "" : " taken" + place,
                entry.state == TENURE_STATE_OPEN ? "" : ", released but waiting for queued work");
  }
  const bool is_scope = entry.kind == TENURE_KIND_SCOPE;
  std::string text = entry.count > 1 && entry.role != TENURE_ROLE_SUBJECT ? with_commas(entry.count) + " x " : "";
  text += strf("{} ({}", label(entry), format_size(entry.bytes));
  if (entry.space != Space::kHost) text += strf(" on {}", name_of(entry.space));
  if (entry.accuracy != Accuracy::kExact) text += entry.accuracy == Accuracy::kDeclared ? " declared" : " sampled";
  constexpr const char* kStates[] = {"open", "closed but held", "closed, waiting for its destructor", "destroyed"};
  text += strf(", {})", kStates[entry.state]);
  if (!is_scope) text += " in " + scope_label(entry.scope);
  return place.empty() ? text : text + ", made" + place;
}

void refuse_sealed(const Scope& scope) { fail(TENURE_SEALED, label(scope) + " is sealed, and takes no new members"); }

}  // namespace tenure::lifetime
