#include "credence/training/pipeline/auto/member_trainer.h"

namespace credence::automatic {
namespace {

constexpr std::int64_t kChecks = 40;

constexpr std::int64_t kMostCopied = 1 << 23;  // floats of a table of which each run makes copies of its own

/// Components that start at rows of the data share them out in any number of dimensions.
void start_at_rows(Trainable& mixture, std::int64_t components, const RowSource& data, Rng rng) {
  const Batch some = data.take(at::randint(data.size(), {components}, rng.generator(at::kCPU), at::kLong));
  const Tensor y = at::where(some[1].isinf(), some[2], some[1]).clamp(-4, 4);
  mixture.parameters().back().detach().narrow(0, components, y.numel()).copy_(y.flatten());
}

}  // namespace

std::int64_t MemberTrainer::epochs_of(const Recipe& recipe) const {
  return run.asked.training.epochs.value_or(std::llround(std::ceil(recipe.length * epochs)));
}

double MemberTrainer::most_work(const Recipe& recipe) const {
  return static_cast<double>(epochs_of(recipe) * sizes.rows) * cost_of(recipe, sizes);
}

void MemberTrainer::fit_view(InputView& view, const Recipe& recipe, const RowSource& training,
                             std::size_t fold) const {
  constexpr double kLargestScale = 2, kLeastShare = 0.003;
  const Advice* const advice = forests.advice.empty() ? nullptr : &forests.advice[fold];
  const Tensor shares = advice != nullptr ? advice->shares : at::ones({sizes.inputs});
  if (recipe.view == View::nothing) view.scale().zero_();
  if (recipe.view == View::selected && advice != nullptr)
    view.scale().copy_(kLargestScale * shares.pow(recipe.emphasis).clamp_min(kLeastShare));
  if (recipe.view == View::whitened) view.whiten(training.thinned(20'000)[0], continuous);
  if (recipe.ramps.inputs == 0) return;
  const Tensor best_first =
      shares.index_select(0, continuous).argsort(/*stable=*/true, 0, /*descending=*/true);
  const Tensor ranked = continuous.index_select(0, best_first.narrow(0, 0, recipe.ramps.inputs));
  const Tensor some = training.thinned(20'000)[0];
  view.fit_ranks(some, ranked);
  for (std::int64_t j = 0; advice != nullptr && recipe.view == View::selected && j < recipe.ramps.inputs;
       ++j) {
    const auto input = ranked[j].item<std::int64_t>();
    const Tensor places = advice->thresholds_of(input);
    if (places.size(0) < recipe.ramps.bins) continue;
    // A third of the edges still follow the rows, so that no long stretch is left without one.
    const Tensor levels = at::linspace(0, 1, places.size(0) / 2 + 2).slice(0, 1, -1);
    view.move_edges(j, at::cat({places, some.select(1, input).quantile(levels)}));
  }
}

template <class Model>
TrainedMember<Model> MemberTrainer::train(const Recipe& recipe, const Fold& fold, std::size_t number,
                                          std::uint64_t seed,
                                          const std::function<void(double)>& on_work) const {
  RowSource training = data;
  training.subset = fold.training_rows;
  const std::int64_t rows = training.size();
  if (rows * sizes.inputs <= kMostCopied) training = training.all();
  const auto member = make_member<Model>(recipe, sizes, Rng(seed));
  if (member.view) fit_view(dynamic_cast<InputView&>(*member.view), recipe, training, number);
  if (recipe.view == View::nothing && !sizes.of_classes && !sizes.of_rates)
    start_at_rows(*member.model, recipe.components, training, Rng(seed));

  TrainOptions options = run.options;
  options.schedule = Schedule::cosine;
  options.learning_rate = recipe.learning_rate;
  options.weight_decay = recipe.weight_decay;
  options = run.asked.training.over(options);
  options.epochs = epochs_of(recipe);
  options.device = run.options.device;
  options.seed = seed;
  options.ranks = &Ranks::alone();
  const std::int64_t steps = epochs_of(recipe) * (1 + (rows - 1) / options.batch_size);
  const std::int64_t every = *(options.check_every = std::max<std::int64_t>(steps / kChecks, 10));
  // It gives up once the held-out loss has been clearly worse for longer than it took to reach its best.
  const auto go_on = [every, best = Check{.validation_loss = INFINITY}](const Check& now) mutable {
    if (now.validation_loss < best.validation_loss) best = now;
    return !(now.step > 2 * best.step + 3 * every && now.validation_loss > best.validation_loss + 0.02);
  };
  double reported = 0;
  const auto on_progress = [&](const Check& /*latest*/, double done) {
    on_work(most_work(recipe) * (done - reported));
    reported = done;
  };
  const auto shown = [&](Batch batch) {
    batch[0] = member.shown(batch[0]);
    return batch;
  };
  RowSource seen = training.is_plain() ? shown(training.held) : training;
  if (!seen.is_plain())
    seen.expand = [&](const Tensor& x) { return member.shown(data.expand ? data.expand(x) : x); };
  const TrainSummary summary =
      Trainer(*member.model, options,
              {.on_progress = on_progress, .on_check = go_on, .interrupt = run.callbacks.interrupt})
          .fit(seen, recipe.stops_early ? shown(fold.held_out) : Batch{});
  if (is_interrupted(run.callbacks)) return {};
  member.model->to(at::Device(at::kCPU));
  return {member,
          summary.steps,
          std::round(summary.epochs * static_cast<double>(rows) * cost_of(recipe, sizes)),
          recipe.stops_early ? static_cast<double>(summary.best.step) / static_cast<double>(steps) : 0,
          summary.path,
          summary.best};
}

template <class Model>
Ensemble<Model>::Member MemberTrainer::train_after_trees(const Recipe& recipe,
                                                         std::span<const Fold> folds) const {
  constexpr std::int64_t kBatch = 64, kSteps = 3000;
  auto member = make_member<Model>(recipe, sizes, Rng(run.options.seed));
  member.view = forests.whole;
  std::vector<Batch> batches;
  {
    const at::NoGradGuard no_grad;
    // A single layer starts by passing the sums on, as the logits or as each component's means.
    if (const Tensor weight = member.model->parameters()[0]; recipe.hidden.empty()) {
      const std::int64_t copies = sizes.of_classes ? 1 : recipe.components;
      weight.zero_()
          .narrow(0, sizes.of_classes ? 0 : copies, copies * sizes.sums())
          .copy_(at::eye(sizes.sums()).repeat({copies, 1}));
    }
    if (sizes.of_classes) return member;
    for (std::size_t i = 0; i < folds.size(); ++i)
      batches.emplace_back(folds[i].held_out)[0] = forests.of_folds[i]->forward(folds[i].held_out[0]);
  }
  const Batch rows = concatenate(std::move(batches));
  Trainer(*member.model, {.epochs = 1 + kSteps / (1 + rows[0].size(0) / kBatch),
                          .batch_size = kBatch,
                          .learning_rate = recipe.learning_rate,
                          .schedule = Schedule::cosine,
                          .seed = run.options.seed})
      .fit(rows, {});
  return member;
}

template TrainedMember<DensityModel> MemberTrainer::train(const Recipe&, const Fold&, std::size_t,
                                                          std::uint64_t,
                                                          const std::function<void(double)>&) const;
template TrainedMember<ClassModel> MemberTrainer::train(const Recipe&, const Fold&, std::size_t,
                                                        std::uint64_t,
                                                        const std::function<void(double)>&) const;
template Ensemble<DensityModel>::Member MemberTrainer::train_after_trees<DensityModel>(
    const Recipe&, std::span<const Fold>) const;
template Ensemble<ClassModel>::Member MemberTrainer::train_after_trees<ClassModel>(
    const Recipe&, std::span<const Fold>) const;

}  // namespace credence::automatic
