data {
  int K, N;
  vector[N] y;
}
parameters {
  simplex[K] theta;
  vector[K] mu;
  vector<lower=0, upper=10>[K] sigma;
}
model {
  vector[K] height = log(theta) - log(sigma);
  matrix[K, N] joint;
  for (k in 1:K) joint[k] = height[k] - 0.5 * square((y' - mu[k]) / sigma[k]);
  for (i in 1:N) target += log_sum_exp(joint[:, i]);
  mu ~ normal(0, 10);
}
