#include "credence/tests/models/fused_cases.h"

namespace credence::test {
namespace {

TEST(Vae, BothTermsAreSummedOverTheirAxes) {
  Vae vae(VaeOptions{.height = 2, .width = 2, .latents = 2, .hidden = {}, .prior = Prior::standard}, Rng(0));
  for (const Tensor& parameter : vae->parameters()) parameter.detach().zero_();
  vae->named_parameters()["encoder.bias0"].detach().copy_(f64({1, 1, 0, 0}));
  Rng rng(0);
  EXPECT_NEAR(number(vae->loss({at::full({100'000, 4}, 100.0)}, rng).mean()), 3.772589, 0.015);
}

TEST(Vae, ImportanceSampledProbabilitiesOfAllImagesSumToOne) {
  const Tensor images = 255 * at::cartesian_prod({at::arange(2.0), at::arange(2.0), at::arange(2.0)});
  for (const Architecture architecture : {Architecture::dense, Architecture::conv}) {
    for (const bool fused : {true, false}) {
      Rng rng(0);
      const VaeOptions options{.height = 1,
                               .width = 3,
                               .latents = 2,
                               .architecture = architecture,
                               .hidden = {5},
                               .filters = 2,
                               .prior = Prior::flow};
      const auto vae = std::make_shared<VaeImpl>(options, rng);
      for (const Tensor& parameter : vae->parameters())
        parameter.detach().add_(rng.normal_like(parameter), 0.02);
      const at::AutoGradMode mode(!fused);
      EXPECT_NEAR(number(vae->log_prob(images, 1500, rng).exp().sum()), 1, 0.02);
    }
  }
}

}  // namespace
}  // namespace credence::test
