"""GPyTorch with Cholesky factors: a two-term Matern LMC, by Adam at a rate of 0.1 until 20 steps gain under 1 nat.

Above 20,000 values it is a sparse variational GP with one Matern term: 1,000 inducing points and 10 epochs.
"""

from typing import Any

import gpytorch
import torch
from task import Task, read_task

USUAL_STEPS, MOST_STEPS, PATIENCE = 200, 1000, 20
INDUCING_POINTS, EPOCHS, BATCH = 1000, 10, 1024


class Coregionalised(gpytorch.models.ExactGP):  # type: ignore[misc]
    def __init__(self, task: Task) -> None:
        torch.manual_seed(0)
        inputs = torch.tensor(task.train.x), torch.tensor(task.train.output)[:, None]
        likelihood = gpytorch.likelihoods.HadamardGaussianLikelihood(num_tasks=task.outputs, task_feature_index=1)
        super().__init__(inputs, torch.tensor(task.train.y), likelihood)
        kernels = gpytorch.kernels
        self.profiles = torch.nn.ModuleList(kernels.MaternKernel(1.5, ard_num_dims=inputs[0].shape[1]) for _ in "ab")
        self.mixings = torch.nn.ModuleList(kernels.IndexKernel(task.outputs, task.outputs) for _ in "ab")
        for profile, mixing, length in zip(self.profiles, self.mixings, (0.03, 0.3), strict=True):
            profile.lengthscale = length
            mixing.covar_factor.data /= task.outputs**0.5
        self.optimiser = torch.optim.Adam(self.parameters(), lr=0.1)

    def forward(self, x: torch.Tensor, output: torch.Tensor) -> Any:
        terms = (k(x).to_dense() * b(output).to_dense() for k, b in zip(self.profiles, self.mixings, strict=True))
        return gpytorch.distributions.MultivariateNormal(torch.zeros(len(x)), sum(terms))

    def step(self) -> float:
        self.optimiser.zero_grad()
        value = self.likelihood(self(*self.train_inputs), self.train_inputs).log_prob(self.train_targets)
        (-value).backward()
        self.optimiser.step()
        return float(value.detach())


def exact(task: Task) -> None:
    if task.is_too_slow(Coregionalised(task).step, USUAL_STEPS):
        return
    model = Coregionalised(task)
    values: list[float] = []
    while len(values) <= PATIENCE or (max(values) > max(values[:-PATIENCE]) + 1 and len(values) < MOST_STEPS):
        values.append(model.step())
    task.fitted()
    model.eval()
    inputs = torch.tensor(task.test.x), torch.tensor(task.test.output)[:, None]
    with torch.no_grad():
        prediction = model.likelihood(model(*inputs), inputs)
    task.finish(prediction.mean.numpy(), prediction.variance.numpy())


class Sparse(gpytorch.models.ApproximateGP):  # type: ignore[misc]
    def __init__(self, points: torch.Tensor) -> None:
        q = gpytorch.variational.CholeskyVariationalDistribution(len(points))
        super().__init__(gpytorch.variational.VariationalStrategy(self, points, q))
        self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.MaternKernel(1.5, ard_num_dims=points.shape[1]))
        self.kernel.base_kernel.lengthscale = 0.1
        self.likelihood = gpytorch.likelihoods.GaussianLikelihood()

    def forward(self, x: torch.Tensor) -> Any:
        return gpytorch.distributions.MultivariateNormal(torch.zeros(len(x)), self.kernel(x))


def sparse(task: Task) -> None:
    torch.manual_seed(0)
    x, y = torch.tensor(task.train.x).float(), torch.tensor(task.train.y).float()
    model = Sparse(x[torch.randperm(len(x))[:INDUCING_POINTS]])
    bound = gpytorch.mlls.VariationalELBO(model.likelihood, model, len(y))
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(x)).split(BATCH):
            optimiser.zero_grad()
            (-bound(model(x[batch]), y[batch])).backward()
            optimiser.step()
    task.fitted()
    model.eval()
    with torch.no_grad():
        parts = [model.likelihood(model(batch)) for batch in torch.tensor(task.test.x).float().split(BATCH)]
        task.finish(torch.cat([p.mean for p in parts]).numpy(), torch.cat([p.variance for p in parts]).numpy())


def main() -> None:
    task = read_task()
    if len(task.train.y) > 20_000:
        sparse(task)
        return
    torch.set_default_dtype(torch.float64)
    with gpytorch.settings.fast_computations(False, False, False):
        exact(task)


if __name__ == "__main__":
    main()
