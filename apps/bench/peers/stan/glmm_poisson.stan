data {
  int n;
  array[n] int C;
  vector[n] year;
}
transformed data { matrix[n, 3] x = [year', (year .^ 2)', (year .^ 3)']'; }
parameters {
  real<lower=-20, upper=20> alpha;
  vector<lower=-10, upper=10>[3] beta;
  real<lower=0, upper=5> sigma;
  vector[n] eps;
}
model {
  eps ~ normal(0, sigma);
  C ~ poisson_log_glm(x, alpha + eps, beta);
}
