// Under q, E f(t) and E f_i(t) f_k(t) are sums of Gaussians on the lattice. Their weights are computed once, by slabs,
// and each rank then interpolates them to its own points.
#include "inference/mean_field/predictor.hpp"

#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::mean_field {
namespace {

/// A position in units of 1 / `factor` steps, counted from `margin` steps before the first excitation point.
Position rescaled(Position t, double factor, const Point& margin = {}) {
  for (int a = 0; a < kAxes; ++a) t[a] = factor * (t[a] + static_cast<double>(margin[a]));
  return t;
}

/// The trend plus the fields that `convolve` gives, at every target.
RowMatrix signal(const Lattice& lattice, const State& state, const Matrix& fields, const Targets& targets) {
  const Trend trend{state.basis, state.parameters.trend};
  const Vector rate = Vector::Constant(lattice.design.axes(), kResponse);
  RowMatrix values = RowMatrix::Zero(targets.size(), fields.cols());
  for (Index n = 0; n < targets.size(); ++n) {
    const double* x = &targets.x(n, 0);
    if (lattice.reaches(x, targets.replicate(n))) {
      const Position t = lattice.position(x, targets.replicate(n));
      values.row(n) = interpolate(fields, lattice.cells, rescaled(t, 1, lattice.margin), rate);
    }
    for (int i = 0; i < values.cols(); ++i) values(n, i) += trend.at(i, x, targets.covariate_values(n));
  }
  return values;
}

class MeanFieldPredictor final : public Predictor {
 public:
  MeanFieldPredictor(const Communicator& comm, const Observations& data, const Layout& layout, const State& state)
      : comm_(comm),
        data_(data),
        layout_(layout),
        state_(state),
        energy_(comm, data, Lattice(state.design, layout), state.basis, state.family, Holding::all),
        prior_(state.design, state.parameters),
        filters_(mean_filters(state.design, state.parameters, prior_)),
        excitations_(energy_.solver().infer(comm, energy_.weighted(state.parameters.noise), state.parameters, prior_,
                                            state.family)),
        mean_(convolve(energy_.lattice(), filters_, excitations_.mean)) {}

  Prediction predict(const Targets& targets, Moments moments) override {
    const PhaseTimer timer(comm_.counters(), "mean_field.predict");
    comm_.counters().add("mean_field.targets", static_cast<double>(targets.size()));
    const int outputs = state_.design.outputs;
    Prediction result(targets.size(), outputs, moments);
    result.noise_variance = state_.parameters.noise;
    result.mean = signal(energy_.lattice(), state_, mean_, targets);
    if (moments == Moments::mean) return result;
    if (squares_.constants.size() == 0) prepare_variances();
    if (moments == Moments::covariance && products_.empty()) prepare_covariances();

    const Trend trend{state_.basis, state_.parameters.trend};
    Vector mean(outputs);
    for (Index n = 0; n < targets.size(); ++n) {
      const double* x = &targets.x(n, 0);
      for (int i = 0; i < outputs; ++i) mean[i] = result.mean(n, i) - trend.at(i, x, targets.covariate_values(n));
      const int replicate = targets.replicate(n);
      result.variance.row(n) =
          (at(squares_, x, replicate).array() + remainder_at(x, replicate) - mean.array().square()).max(0);
      if (moments != Moments::covariance) continue;
      Eigen::Map<Matrix> covariance(&result.covariance(n, 0), outputs, outputs);
      covariance.diagonal() = result.variance.row(n);
      for (int i = 1; i < outputs; ++i) {
        covariance.col(i).head(i) = at(products_[i - 1], x, replicate) - mean[i] * mean.head(i);
        covariance.row(i).head(i) = covariance.col(i).head(i).transpose();
      }
    }
    return result;
  }

  RowMatrix draw(const Targets& targets, Index number, const Random& random) override {
    const Random stream = random.stream(number);
    const FreeEnergy wide(comm_, data_, Lattice(state_.design, covering(targets)), state_.basis, state_.family,
                          Holding::all);
    const Spread sums = wide.weighted(state_.parameters.noise);
    Vector g = wide.solver().infer(comm_, sums, state_.parameters, prior_, state_.family).mean;
    // Each division into slabs has its own square root of the covariance, so the draw is always made with one slab.
    const Communicator single = comm_.split(comm_.rank());
    Vector deviation = Vector::Zero(g.size());
    comm_.together([&] {
      if (!comm_.is_root()) return;
      deviation = stream.stream(0).normals(g.size());
      wide.solver().precision(single, sums, state_.parameters, prior_, state_.family).colour(deviation);
    });
    comm_.sum_in_place(elements(deviation));
    g += deviation;
    return signal(wide.lattice(), state_, convolve(wide.lattice(), draw_filters(state_, stream.stream(1)), g), targets);
  }

 private:
  /// Second moments of the signal: constants, which hold far from the data, plus fields on the half steps.
  struct Fields {
    Vector constants;
    Matrix weights;
  };

  [[nodiscard]] Fields fields_of(const Matrix& moments) const {
    const Index taps = prior_.root.rows();
    Fields fields{Vector::Zero(moments.cols() / moments.rows()),
                  energy_.solver().correlator().by_density(moments, excitations_.excess)};
    comm_.sum_in_place(elements(fields.weights));
    for (Index column = 0; column < moments.cols(); column += taps) {
      fields.constants[column / moments.rows()] +=
          moments.block(column % moments.rows(), column, taps, taps).cwiseProduct(prior_.overlap).sum();
    }
    return fields;
  }

  void prepare_variances() {
    const Lattice& lattice = energy_.lattice();
    squares_ = fields_of(second_moments(comm_, state_.design, state_.parameters, prior_));
    squares_.constants.array() += state_.design.latents * prior_.energy;
    const Midpoints own(lattice, excitations_.excess.sheets());
    remainder_ = Matrix::Zero(lattice.midpoints.count(), 1);
    for (Index k = 0; k < own.count(); ++k) {
      remainder_(lattice.midpoints.number(own[k])) = prior_.peak * excitations_.traces(k, 0);
    }
    comm_.sum_in_place(elements(remainder_));
  }

  void prepare_covariances() {
    const Index size = filters_.rows();
    for (Index i = 1; i < filters_.cols(); ++i) {
      Matrix moments(size, size * i);
      for (Index k = 0; k < i; ++k) {
        const Matrix product = filters_.col(i) * filters_.col(k).transpose();
        moments.middleCols(k * size, size) = (product + product.transpose()) / 2;
      }
      products_.push_back(fields_of(moments));
    }
  }

  [[nodiscard]] Vector at(const Fields& fields, const double* x, int replicate) const {
    const Lattice& lattice = energy_.lattice();
    if (!lattice.reaches(x, replicate)) return fields.constants;
    return fields.constants + interpolate(fields.weights, lattice.halves,
                                          rescaled(lattice.position(x, replicate), 2, lattice.margin),
                                          Vector::Constant(lattice.design.axes(), kResponse / 2));
  }

  /// <X, I2(t, t)>
  [[nodiscard]] double remainder_at(const double* x, int replicate) const {
    const Lattice& lattice = energy_.lattice();
    if (!lattice.reaches(x, replicate)) return 0;
    return interpolate(remainder_, lattice.midpoints, rescaled(lattice.position(x, replicate), 2), prior_.p / 2)[0];
  }

  /// The data's layout, grown by whole steps to hold all ranks' targets. Collective.
  [[nodiscard]] Layout covering(const Targets& targets) const {
    Layout wide = layout_;
    for (int a = 0; a < wide.axes; ++a) {
      const double step = state_.design.step[a];
      const double below = comm_.max(targets.size() > 0 ? wide.lower[a] - targets.x.col(a).minCoeff() : 0.0);
      const double above = comm_.max(targets.size() > 0 ? targets.x.col(a).maxCoeff() - wide.upper[a] : 0.0);
      wide.lower[a] -= step * std::ceil(std::max(below, 0.0) / step);
      wide.upper[a] += step * std::ceil(std::max(above, 0.0) / step);
    }
    for (const int replicate : targets.replicates) wide.replicates = std::max(wide.replicates, replicate + 1);
    wide.replicates = comm_.max(wide.replicates);
    return wide;
  }

  const Communicator& comm_;
  const Observations& data_;
  Layout layout_;
  State state_;
  FreeEnergy energy_;
  FilterPrior prior_;
  Matrix filters_;
  Excitations excitations_;
  Matrix mean_;
  Fields squares_;                // E f_i^2, but for the remainder
  Matrix remainder_;              // the weights of <X, I2>, on the midpoints
  std::vector<Fields> products_;  // entry i - 1 has E f_i f_k for k < i
};

}  // namespace

Matrix draw_filters(const State& state, const Random& random) {
  Parameters drawn = state.parameters;
  const Matrix normals = random.normals(drawn.mean.rows(), drawn.mean.cols());
  for (Index pair = 0; pair < normals.cols(); ++pair) drawn.mean.col(pair) += drawn.root(pair) * normals.col(pair);
  return mean_filters(state.design, drawn, FilterPrior(state.design, drawn));
}

std::unique_ptr<Predictor> make_predictor(const Communicator& comm, const Observations& data, const Layout& layout,
                                          const State& state) {
  return std::make_unique<MeanFieldPredictor>(comm, data, layout, state);
}

}  // namespace ggpcm::mean_field
