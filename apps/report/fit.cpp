// What the model file itself says: coefficients, chains, the learning curve and the columns.

#include <fmt/format.h>

#include "credence/apps/report/parts.h"
#include "credence/apps/tool/describe.h"

namespace credence::apps {
namespace {

void add_coefficients(Page& page, const Description& model) {
  constexpr std::size_t kMostShown = 40;
  std::map<std::string, double> scales;
  for (const Feature& feature : model.features)
    scales[feature.name] = feature.is_category() ? 1 : feature.standardization.scale;
  std::vector<Page::Bar> bars;
  for (const Coefficient& own : model.coefficients) {
    const bool is_level = own.name == "intercept" || own.name.starts_with("cutpoint ");
    if ((is_level && !scales.contains(own.name)) || !is_effect(model, own)) continue;
    const double scale = scales.contains(own.name) ? scales[own.name] : 1;
    bars.push_back({coefficient_name(own) + (own.of_class ? " (for " + *own.of_class + ")" : ""),
                    fmt::format("{:.3g} ± {:.2g}", own.mean, own.std), scale * own.mean, scale * own.lower_95,
                    scale * own.upper_95});
  }
  const auto clearness = [](const Page::Bar& bar) { return std::abs(bar.value) / (bar.high - bar.low); };
  std::ranges::stable_sort(bars, std::greater{}, clearness);
  const std::string shown = bars.size() > kMostShown
                                ? fmt::format(" These are the {} clearest of {}.", kMostShown, bars.size())
                                : "";
  bars.resize(std::min(bars.size(), kMostShown));
  page.section(
      "Coefficients",
      fmt::format(
          "The 95% credible interval of the change in the {} for one standard deviation of a number, or "
          "for a level against its reference. The figures are for one of the data's own units.{}",
          model.design ? "linear predictor" : "logit", shown));
  if (!bars.empty()) page.bars(bars);
  if (model.design) page.preformatted(describe_coefficients(model));
}

void add_chains(Page& page, const PosteriorChecks& found) {
  constexpr std::array kColors{kBlue, kRed, kGreen, kGrey};
  page.section("Chains", fmt::format("R-hat is at most {:.3f}, each coefficient has at least {:.0f} "
                                     "effective draws, and {} steps diverged. These mix the worst.",
                                     found.r_hat, found.ess, found.divergences));
  std::vector<Plot> plots;
  for (const auto& [name, draws, chains] : found.traces) {
    Plot& plot = plots.emplace_back(short_name(name), "The chains should overlap, with no drift",
                                    axis_over("draw", {draws}),
                                    axis_over("coefficient", {chains.begin(), chains.end()}));
    for (std::size_t i = 0; i < chains.size(); ++i)
      plot.line(draws, chains[i], {kColors.at(i % kColors.size()), 1, 0.7});
  }
  page.plots(plots);
}

void add_curve(Page& page, const LearningCurve& curve) {
  const auto& [epochs, training, validation] = curve;
  if (epochs.size() < 3) return;
  // The first checks would squeeze all the others together.
  const auto later = [](const Numbers& losses) { return Values(losses).subspan(losses.size() / 10); };
  page.section("Learning",
               "The loss in standardized units, for an ensemble that of its first network. With held-out "
               "rows, the model has the weights of their lowest point.");
  Plot plot("Learning curve", "It should have flattened", axis_over("epoch", {epochs}),
            axis_over("loss", {later(training), later(validation)}));
  plot.line(epochs, training, {kGrey, 1.5, 0.8, "training"});
  if (!validation.empty()) plot.line(epochs, validation, {kBlue, 2, 1, "held out"});
  page.plots({plot});
  if (!validation.empty() && validation[validation.size() * 3 / 4] - validation.back() >
                                 std::max(0.03, 0.005 * std::abs(validation.back())))
    page.warn("The held-out loss was still falling when training ended. More epochs would help.");
}

}  // namespace

void add_fit(Page& page, const Study& study) {
  const Description& info = study.model.description();
  if (!info.training.outcome) page.warn("This is a checkpoint of a run that had not ended.");
  for (const std::string& warning : warnings_of(info)) page.warn(warning);
  if (!info.coefficients.empty()) add_coefficients(page, info);
  if (info.diagnostics && !std::isnan(info.diagnostics->r_hat)) add_chains(page, *info.diagnostics);
  if (info.curve) add_curve(page, *info.curve);
  page.section("The model", "How it reads each column, and how it was trained.");
  page.preformatted(describe_columns(info) + describe_model(info));
}

}  // namespace credence::apps
