// The inclusions between the models of the thesis's chapters 4 and 5.
#include "cases.hpp"

namespace ggpcm {
namespace {

Matrix values_at(const KernelSettings& settings, int outputs, const Vector& parameters) {
  return make_kernel(settings, box(1, outputs))->at(parameters).values(lags_between(-0.4, 0.4, 81));
}

Vector joined(const Vector& head, const Vector& tail) {
  Vector all(head.size() + tail.size());
  all << head, tail;
  return all;
}

/// Parameters of an `lcm` of full rank whose terms have the lengths and covariances of the target's. For each term they
/// are a length, an amplitude and the mixing matrix.
Vector matching_parameters(const Kernel& lcm, const Covariance& target) {
  const Index n = target.outputs();
  const auto term_variance = [&](const Covariance& of, Index q) { return Covariance(1, n, {of.terms()[q]}).at_zero(); };
  Vector parameters = Vector::Zero(lcm.size());
  for (Index q = 0; q < std::ssize(target.terms()); ++q) {
    auto own = parameters.segment(q * (2 + n * n), 2 + n * n);
    for (int halvings = 0; halvings < 50; ++halvings) {
      const bool too_short = lcm.at(parameters).terms()[q]->inverse_scale()(0) > target.terms()[q]->inverse_scale()(0);
      own[0] += std::ldexp(too_short ? 8 : -8, -halvings);
    }
    own.tail(n * n) = cholesky(term_variance(target, q)).reshaped();
    own.tail(n * n) *= std::sqrt(term_variance(target, q)(0, 0) / term_variance(lcm.at(parameters), q)(0, 0));
  }
  return parameters;
}

TEST(SerialHierarchy, TheDefaultKernelWithoutFiltersIsLcm) {
  const auto full = make_kernel({.components = 3}, box(1, 2));
  const auto lcm = make_kernel({.name = "lcm", .components = 3, .profile = "eq"}, box(1, 2));
  Vector parameters = full->start() + 0.3 * Random(1).normals(full->size());
  const Matrix lags = lags_between(-0.4, 0.4, 81);
  const Matrix expected = lcm->at(matching_parameters(*lcm, full->at(parameters, Detail::centre))).values(lags);
  EXPECT_LT(relative_error(full->at(parameters, Detail::centre).values(lags), expected), 1e-10);
  EXPECT_GT(relative_error(full->at(parameters).values(lags), expected), 1e-2);
}

TEST(SerialHierarchy, ANarrowFilterTendsToInstantaneousMixing) {
  const Vector parameters = Random(2).normals(18);
  const Matrix instantaneous = values_at({.name = "lcm", .profile = "eq"}, 2, parameters);
  const auto error = [&](double log_width) {
    const Vector widths = Vector::LinSpaced(6, -0.5, 0.5).array() + log_width;
    return relative_error(values_at({.name = "cmogp"}, 2, joined(parameters, widths)), instantaneous);
  };
  EXPECT_GT(error(0), 1e-2);
  EXPECT_LT(error(-3), error(0) / 30);
  EXPECT_LT(error(-15), 1e-7);
}

TEST(SerialHierarchy, FastEquationsPassTheirForcesOn) {
  const Vector forces = Random(3).normals(8).cwiseAbs().array() + 1.5;  // two slow ones
  const Matrix instantaneous = values_at({.name = "slfm", .profile = "matern12"}, 2, forces);
  const auto error = [&](double log_time) {
    return relative_error(values_at({.name = "lfm", .order = 1}, 2, joined(forces, Vector::Constant(2, log_time))),
                          instantaneous);
  };
  EXPECT_GT(error(2), 0.05);
  EXPECT_LT(error(-10), 0.02);
}

TEST(SerialHierarchy, TheInstantaneousModelsAreCasesOfEachOther) {
  const Vector one = Random(4).normals(11), two = Random(5).normals(10);
  const Matrix icm = values_at({.name = "icm"}, 3, one);
  EXPECT_EQ(values_at({.name = "mtgp"}, 3, one), icm);
  EXPECT_EQ(values_at({.name = "lcm", .components = 1}, 3, one), icm);
  const Matrix slfm = values_at({.name = "slfm", .latents = 2}, 3, two);
  EXPECT_EQ(values_at({.name = "lcm", .latents = 1, .components = 2}, 3, two), slfm);
  const Matrix cgp = values_at({.name = "cgp"}, 3, joined(two, Vector::Constant(6, -40)));
  EXPECT_LT(relative_error(cgp / cgp(40, 0), slfm / slfm(40, 0)), 1e-9);
}

TEST(SerialHierarchy, OneOutputOfCsmIsTheSpectralMixture) {
  const SpectralLine line{Vector::Constant(1, 7), Vector::Constant(1, 0.1), 0.6};
  const auto kernel = make_kernel({.name = "csm"}, box(1, 1), {line});
  const Matrix lags = lags_between(-0.3, 0.3, 31);
  const Matrix expected = 0.6 * (-50 * lags.array().square()).exp() * (14 * M_PI * lags.array()).cos();
  EXPECT_LT(relative_error(Covariance(1, 1, {kernel->at(kernel->start()).terms().back()}).values(lags), expected),
            1e-12);
}

TEST(SerialHierarchy, FiltersConvolveToTheirKernel) {
  for (const auto& [name, outputs] :
       {std::pair{"deep", 1}, {"ggpcm", 10}, {"csm", 2}, {"cmogp", 2}, {"state-space", 2}}) {
    const auto kernel = make_kernel(usual_settings(name, outputs), box(1, outputs));
    const auto term = kernel->at(Random(6).normals(kernel->size())).terms().front();
    const Covariance covariance(1, outputs, {term});
    for (const double lengths : {0.0, 0.6, -1.3}) {
      const double lag = lengths / term->inverse_scale()(0);
      EXPECT_LT(largest(autocorrelation_of(*term, outputs, lag) - covariance.values(Matrix::Constant(1, 1, lag))),
                1e-7 * largest(covariance.at_zero()))
          << name;
    }
  }
}

KernelSettings layered(const std::string& name, int depth) {
  return {.name = name, .window = {0.2}, .scale = {0.04}, .filter_points = {7}, .depth = depth};
}

// Model 13: given h_i, h_{i+1} has the kernel of depth i, so the next kernel has that times the window's overlap as its
// mean. A kernel is quadratic in its last layer's normals, so unit vectors give the mean exactly.
TEST(SerialDeep, EachLayerIsDrawnFromTheKernelBefore) {
  const Eigen::ArrayXd lags = lags_between(-0.4, 0.4, 81).array();
  const Eigen::ArrayXd overlap = (-lags.square() * 4 / (0.2 * 0.2) / 2).exp();
  for (const std::string name : {"deep", "adkm"}) {
    Matrix before = (-lags.square() / (2 * 0.04 * 0.04)).exp();
    Vector earlier = Vector::Zero(1);  // the amplitude
    for (int depth = 1; depth <= 4; ++depth) {
      const KernelSettings settings = layered(name, depth);
      const Index count = make_kernel(settings, box(1, 1))->size() - earlier.size();
      const Matrix rest = values_at(settings, 1, joined(earlier, Vector::Zero(count)));
      Matrix mean = rest;
      for (Index k = 0; k < count; ++k) mean += values_at(settings, 1, joined(earlier, Vector::Unit(count, k))) - rest;
      EXPECT_LT(relative_error(mean, before.array() * overlap), 2e-3) << name << depth;
      earlier = joined(earlier, Random(depth).normals(count));
      before = values_at(settings, 1, earlier);
    }
  }
}

TEST(SerialDeep, TheApproximateModelOfDepthOneLeavesTheResidualOfAkm) {
  const Matrix residual = values_at(layered("akm", 1), 1, Vector::Zero(8));
  EXPECT_GT(largest(residual), 0.03);
  EXPECT_LT(largest(values_at(layered("adkm", 1), 1, Vector::Zero(8)) - residual), 1e-3);
}

}  // namespace
}  // namespace ggpcm
