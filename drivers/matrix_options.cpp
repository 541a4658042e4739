#include "matrix_options.hpp"

#include <fmt/format.h>

#include <sstream>

#include "ggpcm/parallel/errors.hpp"

namespace ggpcm::command {
namespace {

void append_row(Matrix& matrix, const std::string& text) {
  std::istringstream words(text);
  std::vector<double> row;
  for (std::string word; words >> word;) Options().add("", "", "", row).take(word);
  if (matrix.size() > 0 && std::ssize(row) != matrix.cols()) {
    throw InputError(fmt::format("the row '{}' has {} entries, and the first has {}", text, row.size(), matrix.cols()));
  }
  matrix.conservativeResize(matrix.rows() + 1, std::ssize(row));
  matrix.bottomRows(1) = Eigen::Map<const Matrix>(row.data(), 1, std::ssize(row));
}

void add_matrix(Options& options, const std::string& name, const std::string& help, Matrix& matrix) {
  options.add(name, "\"a b,c d\"", help, Option::Kind::list,
              [&matrix](const std::string& row) { append_row(matrix, row); });
}

/// The word "then" in place of a row begins the matrix of the next system.
void add_system_matrix(Options& options, const std::string& name, const std::string& help,
                       std::vector<StateSpace>& systems, Matrix StateSpace::*matrix) {
  options.add(name, "\"a b,c d\"", help, Option::Kind::list,
              [&systems, matrix, current = std::size_t{0}](const std::string& row) mutable {
                if (row == "then") {
                  ++current;
                  return;
                }
                systems.resize(std::max(systems.size(), current + 1));
                append_row(systems[current].*matrix, row);
              });
}

}  // namespace

void add_matrix_options(Options& options, KernelSettings& kernel) {
  add_matrix(options, "filter-decay", "The matrix A of a filter's prior, in place of --window", kernel.filter_decay);
  add_matrix(options, "filter-roughness", "The matrix Gamma of a filter's prior, in place of --scale",
             kernel.filter_roughness);
  add_system_matrix(options, "system-a", "A of the state-space system s' = A s + B x", kernel.systems, &StateSpace::a);
  add_system_matrix(options, "system-b", "Its B", kernel.systems, &StateSpace::b);
  add_system_matrix(options, "system-c", "C of its outputs f = C s + D x", kernel.systems, &StateSpace::c);
  add_system_matrix(options, "system-d", "Its D (default: 0)", kernel.systems, &StateSpace::d);
  options.add("system-times", "T,...",
              "For sampling: the times of matrices that are given in turn, with 'then' between", kernel.system_times);
}

}  // namespace ggpcm::command
