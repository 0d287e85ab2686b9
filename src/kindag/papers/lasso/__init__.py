"""The covariate paper's method: an l1-penalised likelihood on the products of variables and covariates."""
