#include "ggpcm/linalg/quasi_newton.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "ggpcm/parallel/errors.hpp"

extern "C" void setulb_(const int* n, const int* m, double* x, const double* lower, const double* upper,
                        const int* bound_kinds, double* f, double* g, const double* factr, const double* pgtol,
                        double* work, int* index_work, char* task, const int* print, char* text_state, int* flag_state,
                        int* integer_state, double* real_state, std::size_t task_length, std::size_t text_length);

namespace ggpcm {
namespace {

/// Owns the state of L-BFGS-B, which minimises by reverse communication.
class Lbfgsb {
 public:
  enum class Task { evaluate, new_iterate, ended };

  Lbfgsb(int size, const QuasiNewtonOptions& options)
      : size_(size),
        lower_(options.lower.size() > 0 ? options.lower : Vector::Constant(size, -HUGE_VAL)),
        upper_(options.upper.size() > 0 ? options.upper : Vector::Constant(size, HUGE_VAL)),
        bound_kinds_(size),
        work_((2 * kMemory + 5) * size + 11 * kMemory * kMemory + 8 * kMemory),
        index_work_(3 * size) {
    task_.resize(60, ' ');
    for (int i = 0; i < size; ++i) {
      const bool below = std::isfinite(lower_[i]), above = std::isfinite(upper_[i]);
      bound_kinds_[i] = below ? (above ? 2 : 1) : (above ? 3 : 0);
    }
  }

  Task advance(Vector& x, double& value, Vector& gradient) {
    const double relative_gain = 10, gradient_norm = 1e-9;
    const int silent = -1;
    setulb_(&size_, &kMemory, x.data(), lower_.data(), upper_.data(), bound_kinds_.data(), &value, gradient.data(),
            &relative_gain, &gradient_norm, work_.data(), index_work_.data(), task_.data(), &silent, text_.data(),
            flags_.data(), integers_.data(), reals_.data(), task_.size(), text_.size());
    if (task_.starts_with("FG")) return Task::evaluate;
    return task_.starts_with("NEW_X") ? Task::new_iterate : Task::ended;
  }

 private:
  static constexpr int kMemory = 25;
  int size_;
  Vector lower_, upper_;
  std::vector<int> bound_kinds_;
  std::vector<double> work_;
  std::vector<int> index_work_;
  std::string task_ = "START";
  std::array<char, 60> text_{};
  std::array<int, 4> flags_{};
  std::array<int, 44> integers_{};
  std::array<double, 29> reals_{};
};

}  // namespace

QuasiNewtonResult maximise(const Objective& objective, const Vector& start, const QuasiNewtonOptions& options) {
  Lbfgsb solver(static_cast<int>(start.size()), options);
  QuasiNewtonResult best{.x = start, .value = -HUGE_VAL};
  Vector x = start, gradient = Vector::Zero(start.size());
  double cost = 0;
  std::vector<double> history;

  const auto evaluate = [&] {
    try {
      const double value = objective(x, gradient);
      if (!std::isfinite(value) || !gradient.allFinite()) throw NumericalError("the objective is not finite");
      if (value > best.value) best.x = x, best.value = value;
      cost = -value;
      gradient = -gradient;
    } catch (const NumericalError&) {
      if (history.empty()) throw;
      // Pretend to be on a steep bowl around the best point, so that the line search steps back.
      const double rise = 10 + std::abs(best.value);
      cost = rise - best.value;
      gradient = 2 * rise * (x - best.x) / std::max((x - best.x).squaredNorm(), 1e-300);
    }
    if (history.empty()) history.push_back(best.value);
  };

  while (best.iterations < options.max_iterations && !best.converged && !best.interrupted) {
    const Lbfgsb::Task task = solver.advance(x, cost, gradient);
    if (task == Lbfgsb::Task::evaluate) {
      evaluate();
    } else if (task == Lbfgsb::Task::new_iterate) {
      history.push_back(best.value);
      ++best.iterations;
      best.converged = best.iterations >= options.patience &&
                       best.value - history[best.iterations - options.patience] < options.tolerance;
      best.interrupted = options.observer && !options.observer(best.x, best.value);
    } else {
      best.converged = true;  // no step, even along the gradient, gains more than rounding
    }
  }
  return best;
}

double gradient_error(const std::function<double(const Vector&)>& value, const Vector& x, const Vector& gradient,
                      double step) {
  Vector numerical(x.size());
  for (Index i = 0; i < x.size(); ++i) {
    const Vector move = step * Vector::Unit(x.size(), i);
    numerical[i] = (value(x + move) - value(x - move)) / (2 * step);
  }
  if (!numerical.allFinite() || !gradient.allFinite()) return HUGE_VAL;
  return (numerical - gradient).cwiseAbs().maxCoeff() / std::max(numerical.cwiseAbs().maxCoeff(), 1e-300);
}

}  // namespace ggpcm
