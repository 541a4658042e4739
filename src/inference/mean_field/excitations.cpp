#include "inference/mean_field/excitations.hpp"

#include <optional>

#include "ggpcm/linalg/factor.hpp"
#include "inference/mean_field/strips.hpp"

namespace ggpcm::mean_field {
namespace {

const double kPriorHeight = std::sqrt(kPi / (2 * kSmoothing));

/// height prod_a exp(-rate_a (z_a - w_a)^2 / 2), from tables.
class Falloff {
 public:
  Falloff(const Lattice& lattice, double height, const Vector& rate) {
    for (int a = 0; a < kAxes; ++a) {
      tables_[a] = Vector::NullaryExpr(lattice.reach[a] + 1, [&](Index d) {
        return a < rate.size() ? gaussian(rate[a] / 2, static_cast<double>(d)) : 1.0;
      });
    }
    tables_[0] *= height;
  }
  double operator()(const Point& z, const Point& w) const {
    return tables_[0][std::abs(z[0] - w[0])] * tables_[1][std::abs(z[1] - w[1])] * tables_[2][std::abs(z[2] - w[2])];
  }

 private:
  std::array<Vector, kAxes> tables_;
};

/// Kx
Falloff prior_precision(const Lattice& lattice) {
  const int axes = lattice.design.axes();
  return {lattice, std::pow(kPriorHeight, axes), Vector::Constant(axes, kSmoothing)};
}

/// In half steps.
Index widening_reach(double decay) { return static_cast<Index>(std::sqrt(64 / decay)) + 1; }

/// chi[mu] = sum_n w_n exp(-2 p (t_n - mu / 2)^2) on this rank's midpoints, which is psi smoothed by exp(-2 kappa t^2).
/// With `by_axis`, its derivative in that axis's log kappa.
Vector widen(const Lattice& lattice, const Midpoints& midpoints, Vector field, const Vector& decay, int by_axis = -1) {
  Box box = lattice.halves;
  for (int a = 0; a < decay.size(); ++a) {
    const Index reach = widening_reach(decay[a]);
    const Eigen::ArrayXd exponent = -decay[a] / 2 * Eigen::ArrayXd::LinSpaced(2 * reach + 1, -reach, reach).square();
    Vector taps = std::sqrt((kResponse + decay[a]) / (2 * kPi)) * exponent.exp();
    if (a == by_axis) taps.array() *= exponent + decay[a] / (2 * (kResponse + decay[a]));

    // Smooths along the fastest axis and makes it the slowest, so that every axis has its turn.
    const Eigen::Map<const Matrix> lines(field.data(), box.size[a], field.size() / box.size[a]);
    Matrix smoothed(lines.cols(), midpoints.box().size[a]);
    for (Index k = 0; k < smoothed.cols(); ++k) {
      const Index centre = midpoints.first()[a] + k + 2 * lattice.shift[a];
      const Index begin = std::max<Index>(0, centre - reach), count = std::min(box.size[a], centre + reach + 1) - begin;
      smoothed.col(k).noalias() =
          lines.middleRows(begin, count).transpose() * taps.segment(begin - centre + reach, count);
    }
    field = Eigen::Map<const Vector>(smoothed.data(), smoothed.size());
  }
  return field;
}

/// Calls visit(midpoint's number, z, w, row, column) for the stored entries on or below the diagonal, where row and
/// column are the first unknowns of z and w.
template <class Visit>
void for_each_lower(const Lattice& lattice, const Midpoints& midpoints, const Visit& visit) {
  for (Index k = 0; k < midpoints.count(); ++k) {
    midpoints.for_each_entry(midpoints[k], [&](Index, const Point& z, const Point& w) {
      const Index row = lattice.unknown(z), column = lattice.unknown(w);
      if (row >= column) visit(k, z, w, row, column);
    });
  }
}

}  // namespace

Lattice own_part_of(const Lattice& lattice, const Communicator& comm, BandSplit split) {
  const int a = lattice.long_axis;
  const Index widest = widening_reach(decay_bounds(lattice.design.half_width[a]).least);
  return lattice.around(lattice.band().sheets_of(comm, split), lattice.reach[a] + widest / 2);
}

ExcitationSolver::ExcitationSolver(const Lattice& lattice, BandSplit split)
    : lattice_(lattice), split_(split), correlator_(lattice) {
  prior_covariance_.fill(Matrix::Ones(1, 1));
  for (int a = 0; a < lattice.design.axes(); ++a) {
    // The ends' effect on Kx^-1 falls by exp(-omega) with each point, so a longer lattice only has more of the middle.
    const Index points = lattice.points.size[a], size = std::min(points, lattice.reach[a] + 100);
    prior_covariance_[a] = inverse_from_cholesky(cholesky(Matrix::NullaryExpr(size, size, [](Index z, Index w) {
      return kPriorHeight * gaussian(kSmoothing / 2, static_cast<double>(z - w));
    })));
    // |exp(-omega (z - w)^2 / 2)| = prod_k (1 - exp(-omega k))^(n - k)
    double sum = static_cast<double>(points) * std::log(kPriorHeight);
    for (Index k = 1; k < size; ++k) {
      sum += static_cast<double>(points - k) * std::log1p(-std::exp(-kSmoothing * static_cast<double>(k)));
    }
    prior_log_determinant_ += sum * static_cast<double>(lattice.band().size()) / static_cast<double>(points);
  }
}

double ExcitationSolver::prior_covariance(const Point& z, const Point& w) const {
  double product = 1;
  for (int a = 0; a < kAxes; ++a) {
    const Index size = prior_covariance_[a].rows();
    const Index shift = std::clamp<Index>((z[a] + w[a] - size) / 2, 0, lattice_.points.size[a] - size);
    product *= prior_covariance_[a](z[a] - shift, w[a] - shift);
  }
  return product;
}

BlockTridiagonal ExcitationSolver::precision(const Communicator& comm, const Spread& spread,
                                             const Parameters& parameters, const FilterPrior& prior,
                                             Family family) const {
  const Design& design = lattice_.design;
  std::optional<BlockTridiagonal> stored;
  comm.together([&] { stored.emplace(comm, lattice_.band(), split_); });
  BlockTridiagonal band = std::move(*stored);
  Parameters used = parameters;
  if (family == Family::point) {  // the prior's own covariance cancels in second_moments
    used.roots = Matrix::Identity(used.roots.rows(), used.roots.rows()).replicate(1, design.pairs());
  }
  correlator_.by_excitations(spread.density, second_moments(comm, design, used, prior), band);

  const Midpoints midpoints(lattice_, band.sheets());
  if (midpoints.count() == 0) return band;
  const Falloff kx = prior_precision(lattice_), i2(lattice_, family == Family::point ? 0 : prior.peak, prior.q);
  const Vector chi = widen(lattice_, midpoints, spread.density.rowwise().sum(), prior.decay);
  for_each_lower(lattice_, midpoints, [&](Index k, const Point& z, const Point& w, Index row, Index column) {
    const double value = kx(z, w) + chi[k] * i2(z, w);
    for (Index j = 0; j < design.latents; ++j) band(row + j, column + j) += value;
  });
  if (family == Family::factorised) separate_latents(band);
  return band;
}

void ExcitationSolver::separate_latents(BlockTridiagonal& band) const {
  const Index latents = lattice_.design.latents;
  for_each_lower(lattice_, {lattice_, band.sheets()}, [&](Index, const Point&, const Point&, Index row, Index column) {
    for (Index l = 0; l < latents; ++l) {
      for (Index j = row == column ? l : 0; j < latents; ++j) {
        if (j != l) band(row + j, column + l) = 0;
      }
    }
  });
}

Vector ExcitationSolver::natural_mean(Range sheets, const Spread& spread, const Parameters& parameters,
                                      const FilterPrior& prior) const {
  const Design& design = lattice_.design;
  const std::vector<Index> offsets = lattice_.tap_offsets();
  const Range inner = inner_cells(lattice_), unknowns = lattice_.unknowns(sheets);
  const Matrix filters = prior.root * parameters.mean;
  Matrix field = Matrix::Zero(inner.size(), design.latents);
  for (Index i = 0; i < design.outputs; ++i) {
    const Vector residual =
        spread.values.middleCols(i * spread.width(), spread.width()) * parameters.residual_weights(i);
    for (Index j = 0; j < design.latents; ++j) {
      for (Index m = 0; m < filters.rows(); ++m) {
        field.col(j) += filters(m, i * design.latents + j) * residual.segment(inner.begin + offsets[m], inner.size());
      }
    }
  }
  Vector mean(unknowns.size());
  lattice_.for_each_point(sheets, [&](const Point& z) {
    mean.segment(lattice_.unknown(z) - unknowns.begin, design.latents) =
        field.row(lattice_.cell(z) - inner.begin).transpose();
  });
  return mean;
}

double ExcitationSolver::subtract_prior(Excitations& excitations, const FilterPrior& prior, Family family) const {
  const Index latents = lattice_.design.latents;
  const int axes = lattice_.design.axes();
  const Midpoints midpoints(lattice_, excitations.excess.sheets());
  const Falloff kx = prior_precision(lattice_), i2(lattice_, 1, prior.q);
  const Vector& g = excitations.mean;
  const Index first = lattice_.unknowns(lattice_.held).begin;
  const double uncertain = family == Family::point ? 0 : 1;
  excitations.traces.setZero(midpoints.count(), 1 + axes);
  Vector against_prior = Vector::Zero(midpoints.count());
  for_each_lower(lattice_, midpoints, [&](Index k, const Point& z, const Point& w, Index row, Index column) {
    const double inverse = prior_covariance(z, w);
    double trace = 0;
    for (Index l = 0; l < latents; ++l) {
      for (Index j = row == column ? l : 0; j < latents; ++j) {
        double& x = excitations.excess(row + j, column + l);
        x = uncertain * (x - (j == l ? inverse : 0)) + g[row + j - first] * g[column + l - first];
        if (j == l) trace += row == column ? x : 2 * x;
      }
    }
    against_prior[k] += trace * kx(z, w);
    trace *= i2(z, w);
    excitations.traces(k, 0) += trace;
    for (int a = 0; a < axes; ++a)
      excitations.traces(k, 1 + a) += trace * static_cast<double>((z[a] - w[a]) * (z[a] - w[a]));
  });
  return against_prior.sum();
}

Excitations ExcitationSolver::infer(const Communicator& comm, const Spread& spread, const Parameters& parameters,
                                    const FilterPrior& prior, Family family) const {
  Excitations q{{}, precision(comm, spread, parameters, prior, family == Family::factorised ? Family::joint : family)};
  const Range sheets = q.excess.sheets();
  Vector own = natural_mean(sheets, spread, parameters, prior);
  double log_determinant = 0;
  if (family == Family::factorised) {
    // The means still solve the joint system; the covariances invert its diagonal blocks.
    BlockTridiagonal(q.excess).solve_own_and_invert(own);
    separate_latents(q.excess);
    Vector unused = Vector::Zero(own.size());
    log_determinant = q.excess.solve_own_and_invert(unused);
  } else {
    log_determinant = q.excess.solve_own_and_invert(own);
  }
  q.mean = sum_of_strips(comm, own.data(), lattice_.unknowns(sheets), lattice_.unknowns(lattice_.held), 1);
  q.divergence = (comm.sum(subtract_prior(q, prior, family)) + log_determinant - prior_log_determinant_) / 2;
  return q;
}

PriorTerms ExcitationSolver::prior_terms(const Communicator& comm, const Spread& spread, const FilterPrior& prior,
                                         const Excitations& excitations) const {
  const Design& design = lattice_.design;
  const Midpoints midpoints(lattice_, excitations.excess.sheets());
  PriorTerms terms{Vector::Zero(design.outputs), Vector::Zero(design.axes())};
  if (midpoints.count() > 0) {
    const Matrix traces = prior.peak * excitations.traces;
    Vector chi = Vector::Zero(midpoints.count());
    for (Index i = 0; i < design.outputs; ++i) {
      const Vector own = widen(lattice_, midpoints, spread.density.col(i), prior.decay);
      terms.value[i] = own.dot(traces.col(0));
      chi += own;
    }
    for (int a = 0; a < design.axes(); ++a) {
      const double gamma = kBump - prior.alpha[a], total = kBump + kSmoothing;
      const double log_peak_by_alpha = -gamma / (total * total - gamma * gamma);
      const double q_by_alpha = -std::pow(kSmoothing / (total + gamma), 2);
      const double by_alpha = log_peak_by_alpha * terms.value.sum() - q_by_alpha / 2 * chi.dot(traces.col(1 + a));
      terms.by_decay[a] = by_alpha * prior.alpha_by_decay[a] +
                          widen(lattice_, midpoints, spread.density.rowwise().sum(), prior.decay, a).dot(traces.col(0));
    }
  }
  comm.sum_in_place(elements(terms.value));
  comm.sum_in_place(elements(terms.by_decay));
  const Vector energy = design.latents * prior.energy * spread.weight;
  terms.value += energy;
  terms.by_decay -= energy.sum() / 2 * prior.alpha_by_decay.cwiseQuotient(prior.alpha);
  return terms;
}

}  // namespace ggpcm::mean_field
