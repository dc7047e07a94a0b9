#include <fmt/format.h>

#include "credence/training/pipeline/answers/step_calibration.h"
#include "credence/training/pipeline/auto/search.h"
#include "credence/training/pipeline/families/network_families.h"
#include "credence/training/pipeline/tasks/whole_table_task.h"

namespace credence {
namespace automatic {
namespace {

struct AutoOptions {
  double effort = 1;

  void visit(auto&& option) {
    option("effort", effort, "A factor on the training steps that the search may take, from 0.01 to 100");
  }
};

/// The share of the rows that teach something. Where events are rare, rows without one soon add nothing.
double informative_share(const RowSource& rates) {
  constexpr double kRowsForEachEvent = 5;
  const Tensor has_event = at::cat({rates.held[1], rates.held[2]}, 1) > 0;
  return std::clamp(kRowsForEachEvent * has_event.to(at::kDouble).mean().item<double>(), 0.01, 1.0);
}

/// Small tables hold out every row or group in turn. Large ones hold out enough to tell the recipes apart.
std::vector<Split> splits_for(const Folds& folds, double informative, std::uint64_t seed) {
  constexpr std::int64_t kEnoughRows = 3000, kEnoughGroups = 200;
  const std::int64_t rows = std::llround(std::ceil(informative * static_cast<double>(folds.rows().size())));
  const std::int64_t sets = folds.groups().sets;
  const std::int64_t parts = rows < 5000 || sets < 2 * kEnoughGroups
                                 ? 6
                                 : std::max<std::int64_t>(10, std::min(rows / 10'000, sets / kEnoughGroups));
  const std::int64_t count =
      1 + std::max(kEnoughRows * parts / rows, folds.has_groups() ? kEnoughGroups * parts / sets : 0);
  return folds.cross_validation(parts, std::max<std::int64_t>(count, 2), seed);
}

/// A forecast's held-out rows overlap, so they say less than their number suggests.
double trust_in(const Description& description, const Split& split) {
  constexpr double kErrorsForHalf = 100;
  return description.has_frame()
             ? 1 / (1 + kErrorsForHalf / held_out_errors(description.forecasting(), split))
             : 1;
}

/// An ensemble that is empty until the search fills it.
template <class Model>
class AutoModel final : public TableModel<Model> {
 public:
  AutoModel(const Description& description, const Rng& rng)
      : TableModel<Model>(description, rng),
        sizes_{description.training.rows, this->inputs().width(), description.outcomes(),
               description.labels.has_value(), !description.targets.empty() && description.targets[0].rate} {
    this->set_model(ensemble_);
    if (!description.ensemble.empty()) ensemble_->set_tail(description.tail);
    for (const ChosenRecipe& chosen : description.ensemble) {
      const auto recipe = options_from_json<Recipe>(chosen.recipe);
      Members members(std::clamp<std::int64_t>(chosen.members, 0, Ensemble<Model>::kMaxMembers + 1));
      std::ranges::generate(members, [&] { return make_member<Model>(recipe, sizes_, rng); });
      add(members, chosen);
    }
  }

 private:
  using Members = std::vector<typename Ensemble<Model>::Member>;

  TrainSummary train_model(const TrainingRun& given, const BatchEncoder& encoder,
                           std::vector<FoldModel<Model>>& fold_models, Description& description) override {
    const Folds& all = given.features.folds();
    const RowSource data = encoder.encode(all.rows());
    const double informative = sizes_.informative = sizes_.of_rates ? informative_share(data) : 1;
    const std::vector<Split> splits = given.split.validation.empty()
                                          ? splits_for(all, informative, given.options.seed)
                                          : std::vector{given.split};
    std::vector<Fold> folds;
    for (const Split& own : splits) {
      std::vector<std::int64_t> positions(own.training.size());
      std::ranges::transform(own.training, positions.begin(), std::bind_front(&Folds::position_of, &all));
      folds.push_back({at::tensor(positions, at::kLong), encoder.encode_held_out(own, own.validation),
                       trust_in(description, own)});
    }
    sizes_.rows = std::ssize(all.rows());
    TrainingRun run = given;
    run.options.max_row_loss = kMostLoss * static_cast<double>(sizes_.of_classes ? 1 : sizes_.outputs);
    // A forecast's examples overlap, so they repay less work than as many independent rows.
    const double effort = options_from_json<AutoOptions>(description.options).effort *
                          (description.forecast ? 0.4 : std::sqrt(informative));
    sizes_.has_caps =
        has_open_intervals({data.held.begin(), data.held.end() - (run.options.weighted ? 1 : 0)});
    if (!sizes_.of_classes && !sizes_.of_rates)
      sizes_.reach = at::maximum(data.held[1].nan_to_num(0, 0, 0).abs().max(),
                                 data.held[2].nan_to_num(0, 0, 0).abs().max())
                         .item<double>();
    const Found<Model> found =
        search<Model>(data, sizes_, groups_of_inputs(this->inputs()), std::move(folds), effort, run);
    if (found.chosen.empty()) return found.summary;
    this->last_state_ = found.state;
    for (std::size_t i = 0; i < found.folds; ++i)
      fold_models.push_back({ensemble_of_fold<Model>(found.chosen, i, {.tail = found.tail}), splits[i]});
    ensemble_->set_tail(description.tail = found.tail);
    description.search = found.record;
    for (std::size_t c = 0; const Candidate<Model>& candidate : found.chosen) {
      Json recipe = options_to_json(candidate.recipe);
      // Earlier versions would refuse these keys.
      if (candidate.recipe.family.empty()) recipe.erase("family");
      if (candidate.recipe.couplings == 0) recipe.erase("couplings");
      if (candidate.recipe.summary.empty()) recipe.erase("summary");
      if (candidate.recipe.trees == 0) recipe.erase("trees");
      if (candidate.recipe.widest == 0) recipe.erase("widest");
      const Members& members = found.kept[c++];
      description.ensemble.push_back(
          {candidate.recipe.name, recipe, std::ssize(members), candidate.weight, candidate.log_scale});
      add(members, description.ensemble.back());
    }
    return found.summary;
  }

  void add(const Members& members, const ChosenRecipe& chosen) {
    for (auto member : members) {
      member.weight = chosen.weight / static_cast<double>(members.size());
      member.log_scale = chosen.log_scale;
      ensemble_->add(std::move(member));
    }
  }

  std::shared_ptr<Ensemble<Model>> ensemble_ = std::make_shared<Ensemble<Model>>();
  Sizes sizes_;
};

TrainOptions auto_training(const DataShape& data, const Json& /*chosen*/) {
  const std::int64_t rows = data.rows;
  // The search draws folds of its own, but not in a series, where only the latest rows may be held out.
  return {.batch_size = rows < 400       ? 32
                        : rows < 30'000  ? batch_size_for(rows)
                        : rows < 300'000 ? 256
                                         : 512,
          .validation = data.is_series ? std::nullopt : std::optional(0.0)};
}

void complete_auto(Description& description, const Table& /*table*/) {
  const auto options = options_from_json<AutoOptions>(description.options);
  if (!(options.effort >= 0.01 && options.effort <= 100))
    throw std::invalid_argument(
        fmt::format("the effort must lie between 0.01 and 100, but is {}", options.effort));
  description.options = options_to_json(options);
}

std::shared_ptr<Task> build_auto(const Description& description, const Rng& rng) {
  if (!description.parts.empty()) return make_whole_table_task(description, rng);
  return description.labels
             ? make_task(description, std::make_shared<AutoModel<ClassModel>>(description, rng))
             : make_task(description, std::make_shared<AutoModel<DensityModel>>(description, rng));
}

}  // namespace
}  // namespace automatic

Family auto_family() {
  using namespace automatic;
  return {
      .name = "auto",
      .summary =
          "Chooses, combines and calibrates networks and trees by cross-validation, for any target or none",
      .takes = Takes::anything,
      .options = describe_options<AutoOptions>(),
      .training = auto_training,
      .complete = complete_auto,
      .build = build_auto,
      .takes_rates = [](const Json&) { return true; }};
}

}  // namespace credence
