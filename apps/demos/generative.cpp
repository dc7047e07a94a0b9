#include <fmt/format.h>

#include "credence/apps/demos/demos.h"
#include "credence/datasets/problems.h"

namespace credence::apps {

void flow_demo(const DemoOptions& options) {
  const Table train = two_spirals(5000, 2 * options.seed);
  const Table test = two_spirals(2000, 2 * options.seed + 1);
  const auto scatter = [](const std::string& title, const std::string& subtitle, const Table& points,
                          const char* color) {
    return Plot(title, subtitle, {"a", -3.5, 3.5}, {"b", -3.5, 3.5})
        .dots(values_of(points, "a"), values_of(points, "b"), {color, 1.2, 0.6});
  };
  std::vector<Plot> plots{scatter("Data", "Two spirals", test, kGrey)};
  fmt::print("Flows of 8 couplings, fitted to 5,000 points on two spirals.\n\n{:<10}{:>9}{:>9}\n", "coupling",
             "test NLL", "seconds");
  for (const char* coupling : {"additive", "affine", "spline"}) {
    const FitOptions choices{.targets = {"a", "b"},
                             .model = {{"coupling", coupling}, {"layers", 8}},
                             .training = {.seed = options.seed}};
    const auto [flow, summary] = fit("flow", train, choices);
    const double nll = flow.evaluate(test).nll;
    fmt::print("{:<10}{:>9.3f}{:>9.1f}\n", coupling, nll, summary.seconds);
    Rng rng(options.seed);
    plots.push_back(scatter(fmt::format("Draws: {} couplings", coupling), fmt::format("Test NLL {:.2f}", nll),
                            flow.sample(2000, rng), kBlue));
  }
  save_picture(options, "flow", plots);
}

void vae_demo(const DemoOptions& options) {
  constexpr std::int64_t kAcross = 8;
  constexpr double kReach = 2;
  const Table test = bars(1000, 2 * options.seed + 1);
  const FitOptions choices{.model = {{"latents", 2}, {"hidden", {128, 128}}, {"prior", "standard"}},
                           .training = {.epochs = 150, .seed = options.seed}};
  const auto [vae, summary] = fit("vae", bars(5000, 2 * options.seed), choices);
  const Scores scores = vae.evaluate(test);
  fmt::print(
      "A VAE with 2 latents, trained for {:.1f} s on 5,000 images of a bar.\nOn 1,000 test images: ELBO "
      "{:.2f}, NLL {:.2f} by 1,000 importance samples.\n",
      summary.seconds, scores.of_model.at("elbo"), scores.nll);

  const Axis z1{"z1", -kReach, kReach};
  const Axis z2{"z2", -kReach, kReach};
  Plot encoded("Encoded test images", "By the angle of the bar", z1, z2);
  const Tensor latents = matrix_of(vae.predict(test), {"z1", "z2"});
  const Tensor third = ((matrix_of(test, {"angle"}).squeeze(1) + 0.9) / 0.6).floor();
  for (int k = 0; const auto& [color, label] :
                  {std::pair{kRed, "leans left"}, {kBlue, "upright"}, {kGreen, "leans right"}}) {
    const Tensor own = latents.index({third == k++});
    encoded.dots(values_of(own.select(1, 0)), values_of(own.select(1, 1)), {color, 1.8, 0.7, label});
  }

  const Tensor centres = (at::arange(kAcross) + 0.5) * (2 * kReach / kAcross) - kReach;
  const Tensor grid = at::cartesian_prod({centres, centres});
  const Images images =
      vae.decode({{{"z1", values_of(grid.select(1, 1))}, {"z2", values_of(grid.select(1, 0))}}})
          .images.value_or(Images{});
  // One mosaic, with its rows from the bottom and a margin around each image.
  const Tensor tiles = at::tensor(at::ArrayRef(images.pixels))
                           .view({kAcross, kAcross, images.shape.height, images.shape.width})
                           .flip(2);
  const Tensor mosaic = at::constant_pad_nd(tiles / 255.0, {2, 2, 2, 2}).permute({0, 2, 1, 3});
  Plot decoded("Decoded latents", "Each place is an angle and an offset", z1, z2);
  decoded.shade(values_of(mosaic), kAcross * mosaic.size(3), {"#1f2328", 0, 0.9});
  save_picture(options, "vae", {encoded, decoded});
}

}  // namespace credence::apps
