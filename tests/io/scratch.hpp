#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "ggpcm/data/observations.hpp"
#include "ggpcm/io/table_reader.hpp"
#include "support/world.hpp"

#include "jobs/text.hpp"

namespace ggpcm::testing {

using Rows = std::vector<std::vector<double>>;

/// A test with a folder of its own, which all ranks share.
class Scratch : public ::testing::Test {
 protected:
  Scratch() {
    if (comm.is_root()) folder = mkdtemp((std::filesystem::temp_directory_path() / "ggpcm-XXXXXX").string().data());
    comm.broadcast(folder);
  }
  void TearDown() override {
    comm.barrier();
    if (comm.is_root()) std::filesystem::remove_all(folder);
  }

  [[nodiscard]] std::string path(const std::string& name) const { return folder + '/' + name; }

  std::string write(const std::string& text, const std::string& name = "data.csv") const {
    comm.barrier();
    if (comm.is_root()) std::ofstream(path(name), std::ios::binary) << text;
    comm.barrier();
    return path(name);
  }

  [[nodiscard]] std::string text_of(const std::string& name) const {
    return (std::ostringstream() << std::ifstream(path(name), std::ios::binary).rdbuf()).str();
  }

  [[nodiscard]] bool exists(const std::string& name) const {
    comm.barrier();
    return comm.any(std::filesystem::exists(path(name)));
  }

  /// Every rank's rows of the matrices, side by side. NaN becomes -999, so that rows can be compared.
  [[nodiscard]] Rows gathered(const std::vector<RowMatrix>& parts) const {
    Rows rows;
    for (const RowMatrix& part : parts) {
      if (part.cols() == 0) continue;
      const RowMatrix all = all_gather_rows(comm, part);
      rows.resize(all.rows());
      for (Index i = 0; i < all.rows(); ++i) {
        for (Index j = 0; j < all.cols(); ++j) rows[i].push_back(std::isnan(all(i, j)) ? kGap : all(i, j));
      }
    }
    return rows;
  }
  [[nodiscard]] Rows rows_of(const Table& table) const { return gathered({table.inputs, table.outputs}); }
  [[nodiscard]] Rows rows_of(const DataSource& source) { return rows_of(read_table(comm, log, source)); }

  /// The message of the InputError that reading throws.
  [[nodiscard]] std::string refusal(const DataSource& source) {
    try {
      static_cast<void>(read_table(comm, log, source));
    } catch (const InputError& error) {
      return error.what();
    }
    return "accepted";
  }

  static constexpr double kGap = -999;
  const Communicator comm = world();
  Log log;
  std::string folder;
};

inline ::testing::AssertionResult mentions(const std::string& message, const std::string& words) {
  if (message.find(words) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "no \"" << words << "\" in: " << message;
}

}  // namespace ggpcm::testing
