#include "inference/mean_field/correlator.hpp"

#include "ggpcm/linalg/factor.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::mean_field {
namespace {

constexpr Index kTile = 128;  // midpoints in one matrix product

template <class Visit>
void for_each_tile(const Midpoints& midpoints, const Visit& visit) {
  for (Index first = 0; first < midpoints.count(); first += kTile) {
    visit(Range{first, std::min(first + kTile, midpoints.count())});
  }
}

/// Calls visit(k, row, column) with the stored position of every entry (jz, lw), j >= l, of one midpoint.
template <class Visit>
void for_each_unknown(const Lattice& lattice, const Midpoints& midpoints, const Point& mu, const Visit& visit) {
  const Index latents = lattice.design.latents, latent_pairs = latents * (latents + 1) / 2;
  midpoints.for_each_entry(mu, [&](Index entry, const Point& z, const Point& w) {
    const Index left = lattice.unknown(z), right = lattice.unknown(w);
    Index k = entry * latent_pairs;
    for (Index j = left; j < left + latents; ++j) {
      for (Index l = right; l <= right + j - left; ++l) visit(k++, std::max(j, l), std::min(j, l));
    }
  });
}

}  // namespace

Correlator::Correlator(const Lattice& lattice)
    : lattice_(lattice),
      taps_(lattice.design.taps().count()),
      latent_pairs_(lattice.design.latents * (lattice.design.latents + 1) / 2),
      parities_(std::size_t{1} << lattice.design.axes()) {
  const Box taps = lattice.design.taps();
  for (int a = 0; a < kAxes; ++a) differences_.size[a] = 2 * taps.size[a] - 1;

  // Sums and differences both run over -2W..2W, so one list of that box serves both.
  const Index centre = lattice.halves.number(differences_.point(differences_.count() / 2));
  std::vector<std::pair<int, int>> parity_and_rank(differences_.count());
  for (Index k = 0; k < differences_.count(); ++k) {
    const Point p = differences_.point(k);
    const auto parity = static_cast<int>(p[0] % 2 + 2 * (p[1] % 2) + 4 * (p[2] % 2));
    parity_and_rank[k] = {parity, static_cast<int>(parities_[parity].sums.size())};
    parities_[parity].sums.push_back(lattice.halves.number(p) - centre);
    parities_[parity].differences.push_back(k);
  }
  for (Index n = 0; n < taps_; ++n) {
    for (Index m = 0; m < taps_; ++m) {
      const Index left = differences_.number(taps.point(m)), right = differences_.number(taps.point(n));
      const auto [parity, sum] = parity_and_rank[left + right];
      places_.push_back({parity, sum, parity_and_rank[differences_.count() / 2 + left - right].second});
    }
  }

  for (int a = 0; a < lattice.design.axes(); ++a) {
    for (const Index limit : {lattice.reach[a] - 1, lattice.reach[a]}) {
      smoothers_[a][limit % 2] = Matrix::NullaryExpr(differences_.size[a], limit + 1, [&](Index d, Index k) {
        const Index distance = d - differences_.size[a] / 2 + 2 * k - limit;
        return kPi / (kBump + kSmoothing) * gaussian(kResponse / 2, static_cast<double>(distance));
      });
    }
  }
}

ConstMatrixRef Correlator::smoother(int axis, Index limit) const {
  const Matrix& all = smoothers_[axis][limit % 2];
  return all.middleCols((all.cols() - 1 - limit) / 2, limit + 1);
}

Correlator::Packed Correlator::zeros(Index channels) const {
  Packed packed;
  for (const Parity& parity : parities_) {
    packed.push_back(Matrix::Zero(std::ssize(parity.sums) * latent_pairs_, std::ssize(parity.sums) * channels));
  }
  return packed;
}

/// visit(channel, row, column, parity, packed row, packed column), for the blocks j >= l of each channel's matrix.
template <class Visit>
void Correlator::for_each_moment(Index channels, const Visit& visit) const {
  for (Index i = 0; i < channels; ++i) {
    for (Index j = 0, pair = 0; j < lattice_.design.latents; ++j) {
      for (Index l = 0; l <= j; ++l, ++pair) {
        for (Index n = 0; n < taps_; ++n) {
          for (Index m = 0; m < taps_; ++m) {
            const Place& place = places_[m + taps_ * n];
            const Index size = std::ssize(parities_[place.parity].sums);
            visit(i, j * taps_ + m, l * taps_ + n, place.parity, place.difference + size * pair, place.sum + size * i);
          }
        }
      }
    }
  }
}

Correlator::Packed Correlator::pack(const Matrix& moments) const {
  const Index size = moments.rows();
  Packed packed = zeros(moments.cols() / size);
  for_each_moment(moments.cols() / size,
                  [&](Index i, Index row, Index column, int parity, Index to_row, Index to_column) {
                    packed[parity](to_row, to_column) = moments(row, i * size + column);
                  });
  return packed;
}

/// visit(packed column, midpoint in the tile, half step, channel)
template <class Visit>
void Correlator::for_each_weight(const Parity& parity, const Midpoints& midpoints, Range tile, Index channels,
                                 const Visit& visit) const {
  const Index origin = 2 * lattice_.halves.number(lattice_.shift);
  for (Index k = 0; k < tile.size(); ++k) {
    const Index centre = origin + lattice_.halves.number(midpoints[tile.begin + k]);
    for (Index i = 0, row = 0; i < channels; ++i) {
      for (const Index offset : parity.sums) visit(row++, k, centre + offset, i);
    }
  }
}

/// visit(packed row, row among all the differences, column)
template <class Visit>
void Correlator::for_each_difference(const Parity& parity, Index columns, const Visit& visit) const {
  for (Index k = 0; k < columns; ++k) {
    for (Index pair = 0, row = 0; pair < latent_pairs_; ++pair) {
      for (const Index d : parity.differences) visit(row++, d + differences_.count() * pair, k);
    }
  }
}

void Correlator::by_excitations(const Matrix& density, const Matrix& moments, BlockTridiagonal& band) const {
  const PhaseTimer timer(band.comm().counters(), "mean_field.correlate");
  const Packed packed = pack(moments);
  const Midpoints midpoints(lattice_, band.sheets());
  Matrix windows, product, summed, tensor, next;
  for_each_tile(midpoints, [&](Range tile) {
    summed.resize(differences_.count() * latent_pairs_, tile.size());
    for (std::size_t p = 0; p < parities_.size(); ++p) {
      windows.resize(packed[p].cols(), tile.size());
      for_each_weight(parities_[p], midpoints, tile, density.cols(),
                      [&](Index row, Index k, Index half, Index i) { windows(row, k) = density(half, i); });
      product.noalias() = packed[p] * windows;
      for_each_difference(parities_[p], tile.size(),
                          [&](Index row, Index d, Index k) { summed(d, k) = product(row, k); });
    }
    for (Index k = 0; k < tile.size(); ++k) {
      const Point mu = midpoints[tile.begin + k], limit = midpoints.limits(mu);
      // Each product replaces the fastest index, m - n on one axis, by a slowest one, z - w.
      tensor = summed.col(k);
      for (int a = 0; a < lattice_.design.axes(); ++a) {
        tensor.resize(differences_.size[a], tensor.size() / differences_.size[a]);
        next.noalias() = tensor.transpose() * smoother(a, limit[a]);
        tensor.swap(next);
      }
      for_each_unknown(lattice_, midpoints, mu,
                       [&](Index entry, Index row, Index column) { band(row, column) = tensor(entry); });
    }
  });
}

Matrix Correlator::smooth_band(const BlockTridiagonal& x, const Midpoints& midpoints, Range tile) const {
  Matrix smoothed(differences_.count() * latent_pairs_, tile.size()), tensor, next;
  for (Index k = 0; k < tile.size(); ++k) {
    const Point mu = midpoints[tile.begin + k], limit = midpoints.limits(mu);
    tensor.setZero(latent_pairs_, (limit[0] + 1) * (limit[1] + 1) * (limit[2] + 1));
    for_each_unknown(lattice_, midpoints, mu,
                     [&](Index entry, Index row, Index column) { tensor(entry) = x(row, column); });
    for (int a = lattice_.design.axes(); a-- > 0;) {
      tensor.resize(tensor.size() / (limit[a] + 1), limit[a] + 1);
      next.noalias() = smoother(a, limit[a]) * tensor.transpose();
      tensor.swap(next);
    }
    smoothed.col(k) = Eigen::Map<const Vector>(tensor.data(), tensor.size());
  }
  return smoothed;
}

Matrix Correlator::rows_of(const Parity& parity, const Matrix& smoothed) const {
  Matrix rows(std::ssize(parity.differences) * latent_pairs_, smoothed.cols());
  for_each_difference(parity, smoothed.cols(), [&](Index row, Index d, Index k) { rows(row, k) = smoothed(d, k); });
  return rows;
}

Matrix Correlator::by_filters(const Matrix& density, const BlockTridiagonal& x) const {
  const PhaseTimer timer(x.comm().counters(), "mean_field.correlate");
  Packed packed = zeros(density.cols());
  const Midpoints midpoints(lattice_, x.sheets());
  Matrix windows;
  for_each_tile(midpoints, [&](Range tile) {
    const Matrix smoothed = smooth_band(x, midpoints, tile);
    for (std::size_t p = 0; p < parities_.size(); ++p) {
      windows.resize(packed[p].cols(), tile.size());
      for_each_weight(parities_[p], midpoints, tile, density.cols(),
                      [&](Index row, Index k, Index half, Index i) { windows(row, k) = density(half, i); });
      multiply(1, rows_of(parities_[p], smoothed), Op::plain, windows, Op::transposed, 1, packed[p]);
    }
  });
  const Index size = taps_ * lattice_.design.latents;
  Matrix result(size, size * density.cols());
  for_each_moment(density.cols(), [&](Index i, Index row, Index column, int parity, Index from_row, Index from_column) {
    result(row, i * size + column) = result(column, i * size + row) = packed[parity](from_row, from_column);
  });
  return result;
}

Matrix Correlator::by_density(const Matrix& moments, const BlockTridiagonal& x) const {
  const PhaseTimer timer(x.comm().counters(), "mean_field.correlate");
  Matrix doubled = 2 * moments;  // a block j > l stands for its mirror image too
  for (Index column = 0; column < moments.cols(); column += taps_) {
    doubled.block(column % moments.rows(), column, taps_, taps_) /= 2;
  }
  const Packed packed = pack(doubled);
  const Midpoints midpoints(lattice_, x.sheets());
  Matrix field = Matrix::Zero(lattice_.halves.count(), moments.cols() / moments.rows());
  for_each_tile(midpoints, [&](Range tile) {
    const Matrix smoothed = smooth_band(x, midpoints, tile);
    for (std::size_t p = 0; p < parities_.size(); ++p) {
      const Matrix windows = packed[p].transpose() * rows_of(parities_[p], smoothed);
      for_each_weight(parities_[p], midpoints, tile, field.cols(),
                      [&](Index row, Index k, Index half, Index i) { field(half, i) += windows(row, k); });
    }
  });
  return field;
}

}  // namespace ggpcm::mean_field
