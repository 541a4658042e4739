#include "io/files/netcdf3_input.hpp"

#include <fmt/core.h>
#include <netcdf.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>

#include "ggpcm/parallel/errors.hpp"

namespace ggpcm::io {
namespace {

using Name = std::array<char, NC_MAX_NAME + 1>;

/// Owns an open file of netCDF-C.
class Netcdf {
 public:
  explicit Netcdf(const std::string& path) : path_(path) {
    // A canonical path cannot be mistaken for a URL, which the library would fetch.
    check(nc_open(std::filesystem::canonical(path).c_str(), NC_NOWRITE, &id_));
  }
  Netcdf(const Netcdf&) = delete;
  Netcdf& operator=(const Netcdf&) = delete;
  ~Netcdf() { nc_close(id_); }

  /// Calls a function of the library on this file.
  template <class Function, class... Arguments>
  void call(Function function, Arguments... arguments) const {
    check(function(id_, arguments...));
  }

  template <class Value, class Function>
  std::vector<Value> read(Function get, int variable, const Slab& slab) const {
    const std::vector<std::size_t> start(slab.start.begin(), slab.start.end()),
        count(slab.count.begin(), slab.count.end());
    std::vector<Value> values(element_count(slab.count));
    if (!values.empty()) call(get, variable, start.data(), count.data(), values.data());
    return values;
  }

 private:
  void check(int status) const {
    if (status == NC_NOERR) return;
    throw InputError(fmt::format("cannot read '{}', which is damaged or incomplete: {}", path_, nc_strerror(status)));
  }

  std::string path_;
  int id_ = -1;
};

Offset padded(Offset bytes) { return (bytes + 3) / 4 * 4; }

/// Steps through the header to each variable's starting byte, which the library does not reveal. Without it a
/// truncated file would go unnoticed: the library reads zeros beyond the end.
class HeaderWalk {
 public:
  explicit HeaderWalk(const File& file) : file_(file), version_(file.read(3, 1).at(0)), at_(4 + count_bytes()) {}

  void skip_list_start() { at_ += 4 + count_bytes(); }
  void skip_counts(Offset counts) { at_ += counts * count_bytes(); }
  void skip_name() {
    const Offset length = take(count_bytes());
    at_ += padded(length);
  }
  void skip_typed(Offset value_bytes) { at_ += 4 + count_bytes() + padded(value_bytes); }
  Offset take_start() { return take(version_ == 1 ? 4 : 8); }

 private:
  [[nodiscard]] Offset count_bytes() const { return version_ == 5 ? 8 : 4; }
  Offset take(Offset bytes) {
    const std::string digits = file_.read(at_, bytes);
    if (std::ssize(digits) < bytes)
      throw InputError(fmt::format("'{}' is truncated: it ends inside its header", file_.name()));
    std::uint64_t value = 0;
    for (const unsigned char digit : digits) value = value << 8 | digit;
    at_ += bytes;
    return static_cast<Offset>(value);
  }

  const File& file_;
  char version_;
  Offset at_;
};

Offset bytes_of(const Netcdf& netcdf, nc_type type) {
  std::size_t bytes = 0;
  netcdf.call(nc_inq_type, type, nullptr, &bytes);
  return static_cast<Offset>(bytes);
}

Record read_attributes(const Netcdf& netcdf, int variable, HeaderWalk& header) {
  int count = 0;
  netcdf.call(nc_inq_varnatts, variable, &count);
  header.skip_list_start();
  Record attributes;
  for (int i = 0; i < count; ++i) {
    Name name{};
    nc_type type = 0;
    std::size_t length = 0;
    netcdf.call(nc_inq_attname, variable, i, name.data());
    netcdf.call(nc_inq_att, variable, name.data(), &type, &length);
    header.skip_name();
    header.skip_typed(static_cast<Offset>(length) * bytes_of(netcdf, type));
    if (type == NC_CHAR) {
      std::string text(length, '\0');
      netcdf.call(nc_get_att_text, variable, name.data(), text.data());
      attributes.put(name.data(), text.substr(0, text.find('\0')));
    } else {
      std::vector<double> values(length);
      netcdf.call(nc_get_att_double, variable, name.data(), values.data());
      attributes.put(name.data(), values);
      if (type == NC_FLOAT || type == NC_DOUBLE) attributes.texts[kRealAttributes].emplace_back(name.data());
    }
  }
  return attributes;
}

/// Where a variable's bytes lie. One along the unlimited dimension has `bytes` in each record.
struct Extent {
  Offset start = 0, bytes = 0, records = 1;
  bool in_records = false;
};

void require_complete(const File& file, const std::vector<Extent>& extents) {
  const bool one_record_variable = std::ranges::count(extents, true, &Extent::in_records) == 1;  // it is not padded
  Offset record_bytes = 0, needed = 0;
  for (const Extent& extent : extents) {
    if (extent.in_records) record_bytes += one_record_variable ? extent.bytes : padded(extent.bytes);
  }
  for (const Extent& extent : extents) {
    if (extent.records > 0)
      needed = std::max(needed, extent.start + (extent.records - 1) * record_bytes + extent.bytes);
  }
  if (file.size() < needed) {
    throw InputError(
        fmt::format("'{}' is truncated: it has {} bytes, and its variables need {}", file.name(), file.size(), needed));
  }
}

void attach_reader(Variable& variable, const std::shared_ptr<const Netcdf>& netcdf, int id) {
  if (!variable.is_text()) {
    variable.numbers = [=](const Slab& slab) { return netcdf->read<double>(nc_get_vara_double, id, slab); };
    return;
  }
  variable.texts = [=](const Slab& slab) {
    std::vector<std::string> texts;
    for (const char c : netcdf->read<char>(nc_get_vara_text, id, slab)) texts.emplace_back(c == '\0' ? 0 : 1, c);
    return texts;
  };
}

}  // namespace

bool is_netcdf3(const File& file) {
  const std::string start = file.read(0, 4);
  return start == "CDF\x01" || start == "CDF\x02" || start == "CDF\x05";
}

std::vector<Variable> netcdf3_variables(const File& file) {
  const auto netcdf = std::make_shared<const Netcdf>(file.name());
  int dimension_count = 0, variable_count = 0, unlimited = -1;
  netcdf->call(nc_inq, &dimension_count, &variable_count, nullptr, &unlimited);
  HeaderWalk header(file);
  header.skip_list_start();
  for (int i = 0; i < dimension_count; ++i) {
    header.skip_name();
    header.skip_counts(1);
  }
  read_attributes(*netcdf, NC_GLOBAL, header);
  header.skip_list_start();

  std::vector<Variable> variables(variable_count);
  std::vector<Extent> extents;
  for (int id = 0; id < variable_count; ++id) {
    Variable& variable = variables[id];
    Name name{};
    nc_type type = 0;
    int rank = 0;
    netcdf->call(nc_inq_var, id, name.data(), &type, &rank, nullptr, nullptr);
    std::vector<int> dimensions(rank);
    netcdf->call(nc_inq_vardimid, id, dimensions.data());
    variable.name = name.data();
    variable.storage = type == NC_CHAR     ? Storage::text
                       : type == NC_FLOAT  ? Storage::float32
                       : type == NC_DOUBLE ? Storage::float64
                                           : Storage::integer;
    variable.is_unsigned = type == NC_UBYTE || type == NC_USHORT || type == NC_UINT || type == NC_UINT64;
    Extent& extent = extents.emplace_back(Extent{.bytes = bytes_of(*netcdf, type)});
    variable.bits = static_cast<int>(8 * extent.bytes);
    for (const int dimension : dimensions) {
      std::size_t length = 0;
      netcdf->call(nc_inq_dim, dimension, name.data(), &length);
      variable.dimensions.emplace_back(name.data());
      variable.shape.push_back(static_cast<Index>(length));
      extent.in_records = extent.in_records || dimension == unlimited;
      (dimension == unlimited ? extent.records : extent.bytes) *= variable.shape.back();
    }
    header.skip_name();
    header.skip_counts(1 + rank);
    variable.attributes = read_attributes(*netcdf, id, header);
    header.skip_typed(0);
    extent.start = header.take_start();
    attach_reader(variable, netcdf, id);
  }
  require_complete(file, extents);
  return variables;
}

}  // namespace ggpcm::io
