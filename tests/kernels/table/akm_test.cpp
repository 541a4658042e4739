#include <Eigen/LU>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numbers>

#include "cases.hpp"
#include "kernels/filter_prior.hpp"

namespace ggpcm {
namespace {

using nlohmann::json;
using std::numbers::pi;

/// Nested lists of numbers, flattened into `rows` rows.
Matrix numbers(const json& nested, Index rows) {
  std::vector<double> flat;
  const std::function<void(const json&)> add = [&](const json& item) {
    if (!item.is_array()) return flat.push_back(item.is_null() ? NAN : item.get<double>());
    for (const json& part : item) add(part);
  };
  add(nested);
  return matrix_of(rows, flat);
}

/// diag(exp(-T^T A T)) R^(1/2), a root of the covariance of H(T) for sigma = 1.
Matrix inducing_root(const Matrix& points, const Matrix& decay, const Matrix& roughness) {
  Matrix r(points.rows(), points.rows());
  for (Index m = 0; m < r.rows(); ++m) {
    const Matrix differences = points.rowwise() - points.row(m);
    r.col(m) = (-(differences * roughness).cwiseProduct(differences).rowwise().sum()).array().exp();
  }
  const SymmetricEigen eigen = symmetric_eigen(r);
  const Vector envelope = (-(points * decay).cwiseProduct(points).rowwise().sum()).array().exp();
  return envelope.asDiagonal() * eigen.vectors * eigen.values.cwiseSqrt().asDiagonal() * eigen.vectors.transpose();
}

TEST(SerialAkm, ReproducesTheQuadratureOfModel6) {
  const json golden = json::parse(std::ifstream(GGPCM_SOURCE_DIR "/tests/support/golden.json"));
  for (const auto& [name, axes] : {std::pair{"one_dimension", 1}, std::pair{"two_dimensions", 2}}) {
    const json &given = golden[name]["given"], &expected = golden[name]["expected"];
    const Index count = axes == 1 ? 3 : 9;
    const Vector alpha = numbers(given["alpha"], axes), gamma = numbers(given["gamma"], axes);
    const double sigma = given["sigma_h"];
    const Matrix root = inducing_root(numbers(given["filter_points"], count), alpha.asDiagonal(), gamma.asDiagonal());
    const Matrix z = root.inverse() * numbers(given["filter_mean[i][j]"], 4).transpose() / sigma;
    Reals normals;  // the file's last axis is its fastest, and so is its j
    for (Index m = 0; m < count; ++m) {
      for (const Index pair : {0, 2, 1, 3}) normals.emplace_back(z(axes == 1 ? m : m % 3 * 3 + m / 3, pair));
    }
    std::vector<FilterAxis> prior(axes);
    for (int a = 0; a < axes; ++a) prior[a] = {alpha[a], gamma[a], 0.8, 1};
    const Covariance covariance(
        axes, 2, ApproximateKernel(prior).terms(axes == 1 ? Reals{1} : Reals{1, 0, 0, 1}, sigma, normals, 2));

    EXPECT_LT(largest(covariance.values(numbers(given["lags"], 4)) - numbers(expected["akm_kernel[lag][i][k]"], 4)),
              1e-9);
    const ComplexMatrix spectrum = covariance.spectrum(numbers(given["frequency"], 1));
    EXPECT_LT(largest(spectrum.real() - numbers(expected["akm_spectrum_real[i][k]"], 1)), 1e-9);
    EXPECT_LT(largest(spectrum.imag() - numbers(expected["akm_spectrum_imag[i][k]"], 1)), 1e-9);

    const Index points = std::ssize(given["points"]);
    const Vector y = numbers(given["y"], 2 * points);
    Matrix gram = gram_of(covariance, numbers(given["points"], points));
    gram.diagonal() += numbers(given["noise_sd"], 2).cwiseAbs2().replicate(points, 1);
    std::vector<Index> seen;
    for (Index k = 0; k < y.size(); ++k) {
      if (!std::isnan(y[k])) seen.push_back(k);
    }
    const Matrix factor = cholesky(gram(seen, seen));
    Matrix whitened = y(seen);
    solve_lower(factor, whitened);
    EXPECT_NEAR(-(whitened.squaredNorm() + log_determinant(factor) + whitened.size() * std::log(2 * pi)) / 2,
                expected["akm_log_marginal"].get<double>(), 1e-9);
  }
}

/// exp(-x^T A x / 2 + x^T b + c), with the product and integration identities of the thesis's Appendix F.
struct QuadraticForm {
  Matrix a;
  Vector b;
  double c = 0;

  /// exp(-(L x - centre)^T P (L x - centre))
  static QuadraticForm of(const Matrix& l, const Vector& centre, const Matrix& p) {
    return {2 * l.transpose() * p * l, 2 * l.transpose() * p * centre, -centre.dot(p * centre)};
  }
  QuadraticForm operator*(const QuadraticForm& other) const { return {a + other.a, b + other.b, c + other.c}; }
  [[nodiscard]] double integral() const {
    return std::exp(c + b.dot(a.inverse() * b) / 2) / std::sqrt((a / (2 * pi)).determinant());
  }
};

/// Model 6 for one output and one excitation, by that algebra. The variables are the filter's two arguments t and t'.
struct ByAlgebra {
  Matrix decay, roughness, points;
  Matrix excitation;  // its kernel is proportional to exp(-r^T excitation r); empty for white noise

  /// The integral of form(t, t') k_x(lag - t + t'), up to a constant factor.
  [[nodiscard]] double excite(const QuadraticForm& form, const Vector& lag) const {
    if (excitation.size() > 0) return (form * QuadraticForm::of(first - second, lag, excitation)).integral();
    const Matrix along = (first + second).transpose();  // t = t' + lag
    const Vector origin = first.transpose() * lag;
    return QuadraticForm{along.transpose() * form.a * along, along.transpose() * (form.b - form.a * origin),
                         form.c + origin.dot(form.b - form.a * origin / 2)}
        .integral();
  }
  [[nodiscard]] double prior(const Vector& lag) const {
    const Vector zero = 0 * lag;
    return excite(QuadraticForm::of(first, zero, decay) * QuadraticForm::of(second, zero, decay) *
                      QuadraticForm::of(first - second, zero, roughness),
                  lag);
  }
  [[nodiscard]] QuadraticForm with_point(const Matrix& variable, const Vector& point) const {
    return QuadraticForm::of(variable, 0 * point, decay) * QuadraticForm::of(0 * variable, point, decay) *
           QuadraticForm::of(variable, point, roughness);
  }
  [[nodiscard]] double kernel(const Vector& normals, const Vector& lag) const {
    const Matrix whiten = inducing_root(points, decay, roughness).inverse();
    const Vector a = whiten.transpose() * normals;
    const Matrix weights = a * a.transpose() - whiten.transpose() * whiten;
    double sum = prior(lag);
    for (Index m = 0; m < points.rows(); ++m) {
      const QuadraticForm left = with_point(first, points.row(m));
      for (Index n = 0; n < points.rows(); ++n)
        sum += weights(m, n) * excite(left * with_point(second, points.row(n)), lag);
    }
    return sum / prior(0 * lag);
  }

  Matrix first = Matrix::Identity(4, 4).topRows(2), second = Matrix::Identity(4, 4).bottomRows(2);
};

void expect_agreement(KernelSettings settings, const ByAlgebra& reference) {
  settings.filter_points = {3};
  const auto kernel = make_kernel(settings, box(2, 1));
  Vector parameters = Random(5).normals(10);
  parameters[0] = 0;  // the amplitude
  const Matrix lags = matrix_of(3, {0, 0, 0.7, -0.4, 0.5, 1.1});
  const Matrix values = kernel->at(parameters).values(lags);
  for (Index k = 0; k < lags.rows(); ++k)
    EXPECT_NEAR(values(k), reference.kernel(parameters.tail(9), lags.row(k)), 1e-10);
}

Matrix nine_points() { return matrix_of(9, {-1, -1, 0, -1, 1, -1, -1, 0, 0, 0, 1, 0, -1, 1, 0, 1, 1, 1}); }

TEST(SerialAkm, FullMatricesAgreeWithTheAlgebraOfQuadraticForms) {
  const Matrix decay = matrix_of(2, {2.5, 0.4, 0.4, 1.9}), roughness = matrix_of(2, {1.2, -0.3, -0.3, 0.8});
  const PrincipalAxes axes = principal_axes(decay, roughness);
  const Vector windows = 2 * axes.alpha.cwiseSqrt().cwiseInverse();
  expect_agreement({.name = "akm", .filter_decay = decay, .filter_roughness = roughness},
                   {decay, roughness, nine_points() * windows.asDiagonal() * axes.map.inverse().transpose()});
}

TEST(SerialAkm, AColouredExcitationAgreesWithTheDoubleIntegral) {
  const Eigen::Array2d window(1.2, 0.9), scale(0.6, 0.5), length(0.4, 0.7);
  const auto diagonal = [](const Eigen::Array2d& entries) -> Matrix { return entries.matrix().asDiagonal(); };
  expect_agreement({.name = "akm", .window = {1.2, 0.9}, .scale = {0.6, 0.5}, .excitation = {0.4, 0.7}},
                   {diagonal(4 / window.square()), diagonal(0.5 / scale.square()), nine_points() * diagonal(window),
                    diagonal(0.5 / length.square())});
}

// Section 2 of the supplement to Tobar, Bui and Turner (2015), with t_r^2 + t_s^2 for its misprinted (t_r + t_s)^2.
TEST(SerialAkm, OneOutputOnOneAxisIsTheGpcm) {
  const double window = 2, scale = 0.5, alpha = 4 / (window * window), gamma = 0.5 / (scale * scale), b = alpha + gamma;
  const auto kernel = make_kernel({.name = "akm", .window = {window}, .scale = {scale}}, box(1, 1));
  Vector parameters = Random(6).normals(10);
  parameters[0] = 0;
  const Vector t = lags_between(-window, window, 9);
  const double sigma = std::pow(2 * alpha / pi, 0.25);
  const Matrix root = sigma * inducing_root(t, Matrix::Constant(1, 1, alpha), Matrix::Constant(1, 1, gamma));
  const Matrix inverse = (root * root.transpose()).inverse();
  const Vector h = root * parameters.tail(9);
  const Matrix m = inverse * h * h.transpose() * inverse - inverse;
  for (const double lag : {0.0, 0.3, -1.4}) {
    double expected = sigma * sigma * std::sqrt(pi / (2 * alpha)) * std::exp(-(2 * gamma + alpha) / 2 * lag * lag);
    for (Index r = 0; r < 9; ++r) {
      for (Index s = 0; s < 9; ++s) {
        expected += std::pow(sigma, 4) * std::sqrt(pi / (2 * b)) * m(r, s) *
                    std::exp(-alpha * (alpha + 2 * gamma) / b * (t[r] * t[r] + t[s] * t[s]) -
                             b / 2 * std::pow(lag - gamma / b * (t[s] - t[r]), 2));
      }
    }
    EXPECT_NEAR(kernel->at(parameters).values(Matrix::Constant(1, 1, lag))(0), expected, 1e-10);
  }
}

}  // namespace
}  // namespace ggpcm
