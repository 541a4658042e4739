"""GPBoost's Vecchia approximation with its default neighbours and optimiser: a Matern 1/2 kernel and a linear trend."""

import gpboost
import numpy as np
from task import Array, read_task


def regressors(x: Array) -> Array:
    return np.column_stack([np.ones(len(x)), x])


def main() -> None:
    task = read_task()
    model = gpboost.GPModel(
        gp_coords=task.train.x, cov_function="matern_ard", cov_fct_shape=0.5, gp_approx="vecchia", seed=0
    )
    model.fit(y=task.train.y, X=regressors(task.train.x))
    task.fitted()
    prediction = model.predict(gp_coords_pred=task.test.x, X_pred=regressors(task.test.x), predict_var=True)
    task.finish(prediction["mu"], prediction["var"])


if __name__ == "__main__":
    main()
