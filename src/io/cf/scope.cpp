#include "io/cf/scope.hpp"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <map>

#include "io/cf/conventions.hpp"

namespace ggpcm::io {
namespace {

constexpr int kMostGroupsSearched = 1000;  // links can make groups contain themselves

std::string parent_of(const std::string& group) {
  return group.size() <= 1 ? "" : group_of(group.substr(0, group.size() - 1));
}

std::optional<Variable> variable_in(const Hdf5Input& file, const std::string& group, const std::string& name) {
  for (const char* prefix : {"_nc4_non_coord_", ""}) {
    const std::string dataset = (group + prefix).append(name);
    if (file.kind(dataset) != Hdf5Input::Kind::dataset) continue;
    std::vector<Variable> found = file.variables(dataset, name);
    if (found.size() == 1 && !is_bare_dimension(found[0])) return std::move(found[0]);
  }
  return std::nullopt;
}

/// Looks upwards from `group`, then downwards from the group that defines the dimension, if `scale` says which does.
std::optional<Variable> find_coordinate(const Hdf5Input& file, const std::string& group, const std::string& name,
                                        const std::string& scale) {
  const auto in = [&](const std::string& place) {
    std::optional<Variable> found = variable_in(file, place, name);
    return found && (scale.empty() || (found->rank() > 0 && found->scales[0] == scale)) ? found : std::nullopt;
  };
  for (std::string place = parent_of(group); !place.empty(); place = parent_of(place)) {
    if (auto found = in(place)) return found;
  }
  std::deque<std::string> places;
  if (!scale.empty() && group_of(scale) != group) places.push_back(group_of(scale));
  for (int searched = 0; !places.empty() && searched < kMostGroupsSearched; ++searched, places.pop_front()) {
    if (auto found = in(places.front())) return found;
    for (const std::string& child : file.children(places.front())) {
      if (file.kind(places.front() + child) == Hdf5Input::Kind::group) places.push_back(places.front() + child + '/');
    }
  }
  return std::nullopt;
}

/// By an absolute or a relative path, or else in the nearest group above that has the name.
std::optional<Variable> find_referred(const Hdf5Input& file, const std::string& group, const std::string& reference) {
  const std::string path = (std::filesystem::path(group) / reference).lexically_normal();
  const std::string name = path.substr(group_of(path).size());
  if (name != reference) return variable_in(file, group_of(path), name);
  for (std::string place = parent_of(group); !place.empty(); place = parent_of(place)) {
    if (auto found = variable_in(file, place, name)) return found;
  }
  return std::nullopt;
}

}  // namespace

bool is_bare_dimension(const Variable& variable) {
  return text_attribute(variable.attributes, "NAME").starts_with("This is a netCDF dimension but not");
}

void add_variables_in_scope(const Hdf5Input& file, const std::string& group, std::vector<Variable>& variables,
                            bool first_rules) {
  std::map<std::string, bool> sought;
  const auto is_new = [&](const std::string& name) {
    return !name.empty() && find_variable(variables, name) == nullptr && sought.try_emplace(name).second;
  };
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const Variable user = variables[i];
    for (Index d = 0; d < user.rank(); ++d) {
      if (!is_new(user.dimensions[d])) continue;
      const std::string scale = first_rules || d >= std::ssize(user.scales) ? "" : user.scales[d];
      if (auto found = find_coordinate(file, group, user.dimensions[d], scale)) variables.push_back(std::move(*found));
    }
    if (first_rules || !group_of(user.name).empty()) continue;
    for (const char* attribute : kReferringAttributes) {
      for (const std::string& reference : names_referred_to(user, attribute)) {
        const std::string name = reference.substr(group_of(reference).size());
        for (std::string& text : variables[i].attributes.texts[attribute]) {
          if (const std::size_t at = text.find(reference); at != text.npos) text.replace(at, reference.size(), name);
        }
        if (!is_new(name)) continue;
        if (auto found = find_referred(file, group, reference)) variables.push_back(std::move(*found));
      }
    }
  }
}

void pad_short_records(std::vector<Variable>& variables) {
  std::map<std::string, Index> longest;
  for (const Variable& variable : variables) {
    for (Index d = 0; d < variable.rank() && variable.extendable && std::ssize(variable.scales) == variable.rank();
         ++d) {
      if (!variable.scales[d].empty())
        longest[variable.scales[d]] = std::max(longest[variable.scales[d]], variable.shape[d]);
    }
  }
  for (Variable& variable : variables) {
    if (!variable.extendable || std::ssize(variable.scales) != variable.rank()) continue;
    std::vector<Index> shape = variable.shape;
    for (Index d = 0; d < variable.rank(); ++d) shape[d] = std::max(shape[d], longest[variable.scales[d]]);
    if (shape != variable.shape) pad(variable, shape);
  }
}

}  // namespace ggpcm::io
