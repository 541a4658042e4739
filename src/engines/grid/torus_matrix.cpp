#include "engines/grid/torus_matrix.hpp"

#include <fmt/core.h>

#include "engines/interruption.hpp"
#include "ggpcm/linalg/factor.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::grid {

Vector with_spectrum(const Torus& torus, Log& log, const Covariance& covariance, const Vector& noise,
                     const std::function<bool(Spectrum&)>& attempt) {
  for (const double jitter : kJitters) {
    Vector jittered = noise;
    if (jitter > 0) jittered += jitter * (covariance.at_zero().diagonal() + noise);
    Spectrum spectrum(torus, covariance, jittered);
    if (torus.comm().any(!attempt(spectrum))) continue;
    if (jitter > 0) {
      log.warn(fmt::format("a spectrum was not positive definite, so {:g} of the variance was added", jitter));
    }
    return jittered;
  }
  throw NumericalError(
      fmt::format("a spectrum is not positive definite, even with {:g} of the variance added", kJitters.back()));
}

TorusMatrix::TorusMatrix(const Torus& torus, Log& log, const Covariance& covariance, const Vector& noise, Kind kind,
                         std::span<const Random> generators, const Interrupt& interrupted)
    : torus_(torus), draws_(generators.size(), torus.transform().make_field()) {
  const PhaseTimer timer(torus.comm().counters(), "grid.spectrum");
  noise_ = with_spectrum(torus, log, covariance, noise, [&](Spectrum& spectrum) {
    blocks_.clear();
    log_determinant_ = 0;
    LaneMatrix draws;
    Interruption interruption(torus.comm(), interrupted);
    const bool definite = std::ranges::all_of(torus.batches(), [&](const Frequencies& batch) {
      interruption.poll();
      if (!spectrum.load(batch)) return false;
      if (kind != Kind::neither) blocks_.push_back(kind == Kind::precision ? spectrum.inverse() : spectrum.blocks());
      log_determinant_ += (batch.multiplicity * spectrum.log_determinant()).sum();
      spectrum.draw(generators, draws);
      for (Index j = 0; j < draws.columns(); ++j) batch.scatter(draws.view(), j, draws_[j]);
      return true;
    });
    interruption.finish();
    return definite;
  });
  log_determinant_ = torus.comm().sum(log_determinant_);
  for (Vector& draw : draws_) torus.backward(draw);
}

void TorusMatrix::multiply(Fields& fields) const {
  const PhaseTimer timer(torus_.comm().counters(), "grid.product");
  const Index count = std::ssize(fields);
  torus_.comm().counters().add("grid.cells_convolved", static_cast<double>(count * torus_.transform().cells().size()));
  for (Vector& field : fields) torus_.forward(field);
  LaneMatrix x(torus_.outputs(), count), product, scratch;
  for (std::size_t b = 0; b < blocks_.size(); ++b) {
    const Frequencies& batch = torus_.batches()[b];
    for (Index j = 0; j < count; ++j) batch.gather(fields[j], x.target(), j);
    blocks_[b].multiply(x, product, scratch);
    for (Index j = 0; j < count; ++j) batch.scatter(product.view(), j, fields[j]);
  }
  for (Vector& field : fields) torus_.backward(field);
}

}  // namespace ggpcm::grid
