data {
  int n, d;
  array[n] int y;
  matrix[n, d] x;
  real scale_icept, scale_global, nu_global, nu_local, slab_scale, slab_df;
}
parameters {
  real beta0;
  vector[d] z;
  vector<lower=0>[d] lambda;
  real<lower=0> tau, caux;
}
model {
  real c = slab_scale * sqrt(caux);
  vector[d] local = tau * lambda;
  beta0 ~ normal(0, scale_icept);
  z ~ std_normal();
  lambda ~ student_t(nu_local, 0, 1);
  tau ~ student_t(nu_global, 0, 2 * scale_global);
  caux ~ inv_gamma(slab_df / 2, slab_df / 2);
  y ~ bernoulli_logit_glm(x, beta0, c * z .* local .* inv_sqrt(square(c) + square(local)));
}
