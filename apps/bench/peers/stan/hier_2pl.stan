data {
  int I, J, N;
  array[N] int ii, jj, y;
}
parameters {
  vector[J] theta;
  vector[2] mu;
  vector<lower=0>[2] tau;
  cholesky_factor_corr[2] L;
  array[I] vector[2] xi;
}
model {
  vector[I] alpha = exp(to_vector(xi[:, 1]));
  vector[I] beta = to_vector(xi[:, 2]);
  theta ~ std_normal();
  mu ~ normal(0, [1, 5]);
  tau ~ exponential(0.1);
  L ~ lkj_corr_cholesky(4);
  xi ~ multi_normal_cholesky(mu, diag_pre_multiply(tau, L));
  y ~ bernoulli_logit(alpha[ii] .* (theta[jj] - beta[ii]));
}
