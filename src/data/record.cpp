#include "ggpcm/data/record.hpp"

#include "ggpcm/parallel/errors.hpp"

namespace ggpcm {
namespace {

[[noreturn]] void damaged(const std::string& name) {
  throw InputError("the saved model is damaged: '" + name + "' is missing or has the wrong shape");
}

template <class Map>
const auto& find(const Map& entries, const std::string& name) {
  const auto entry = entries.find(name);
  if (entry == entries.end()) damaged(name);
  return entry->second;
}

template <class Map>
Map under(const Map& entries, const std::string& prefix) {
  Map result;
  for (const auto& [name, value] : entries) {
    if (name.starts_with(prefix)) result[name.substr(prefix.size())] = value;
  }
  return result;
}

}  // namespace

void Record::put(const std::string& name, const std::vector<double>& values) {
  matrices[name] = Eigen::Map<const Vector>(values.data(), std::ssize(values));
}

void Record::put(const std::string& name, const Record& part) {
  const std::string prefix = name + '/';
  for (const auto& [inner, value] : part.matrices) matrices[prefix + inner] = value;
  for (const auto& [inner, value] : part.texts) texts[prefix + inner] = value;
}

const Matrix& Record::matrix(const std::string& name) const { return find(matrices, name); }

Vector Record::vector(const std::string& name) const { return matrix(name).reshaped(); }

std::vector<double> Record::numbers(const std::string& name) const {
  const auto values = elements(matrix(name));
  return {values.begin(), values.end()};
}

double Record::number(const std::string& name) const {
  if (matrix(name).size() != 1) damaged(name);
  return matrix(name)(0, 0);
}

const std::vector<std::string>& Record::list(const std::string& name) const { return find(texts, name); }

const std::string& Record::text(const std::string& name) const {
  if (list(name).size() != 1) damaged(name);
  return list(name).front();
}

Record Record::part(const std::string& name) const { return {under(matrices, name + '/'), under(texts, name + '/')}; }

}  // namespace ggpcm
