// Jobs of several ranks, played by threads. tests/apps/test_ranks.py runs real ones.

#include <barrier>
#include <future>

#include "credence/models/layers/fused.h"
#include "credence/models/mdn.h"
#include "credence/tests/training/tables.h"
#include "credence/training/loop/parallel.h"
#include "credence/training/pipeline/sweep.h"

namespace credence::test {
namespace {

class ThreadRanks final : public Ranks {
 public:
  struct Meeting {
    explicit Meeting(int size) : barrier(size), offers(size) {}
    std::barrier<> barrier;
    std::vector<const void*> offers;
  };

  ThreadRanks(Meeting& meeting, int rank) : meeting_(meeting), rank_(rank) {}

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return static_cast<int>(meeting_.offers.size()); }
  void sum(std::span<float> values) const override { gather(values, 0, size()); }
  void sum(std::span<double> values) const override { gather(values, 0, size()); }
  void broadcast(std::span<std::byte> bytes, int from) const override {
    gather(std::span(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size()), from, from + 1);
  }

 private:
  /// The sum over some of the ranks.
  template <class T>
  void gather(std::span<T> values, int first, int end) const {
    const std::vector<T> own(values.begin(), values.end());
    meeting_.offers[rank_] = own.data();
    meeting_.barrier.arrive_and_wait();
    std::ranges::fill(values, 0);
    for (int other = first; other < end; ++other) {
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i] += static_cast<const T*>(meeting_.offers[other])[i];
    }
    meeting_.barrier.arrive_and_wait();
  }

  Meeting& meeting_;
  int rank_;
};

/// Each rank's result.
std::vector<Tensor> in_ranks(int size, const std::function<Tensor(const Ranks&)>& body) {
  ThreadRanks::Meeting meeting(size);
  std::vector<std::future<Tensor>> running(size);
  for (int rank = 0; rank < size; ++rank)
    running[rank] = std::async(std::launch::async, [&, rank] { return body(ThreadRanks(meeting, rank)); });
  std::vector<Tensor> results(size);
  std::ranges::transform(running, results.begin(), &std::future<Tensor>::get);
  return results;
}

TEST(Ranks, AllRefuseIfOneDisagrees) {
  in_ranks(3, [](const Ranks& ranks) {
    EXPECT_NO_THROW(require_agreement(ranks, "same", "data"));
    for (const char* other : {"sane", "same and more", ""}) {
      EXPECT_THAT(refusal([&] { require_agreement(ranks, ranks.rank() == 2 ? other : "same", "data"); }),
                  HasSubstr("different data"));
    }
    return Tensor{};
  });
}

TEST(Ranks, DivideTheCoresOnce) {
  EXPECT_EQ(threads_of_a_rank(/*present=*/16, /*cores=*/16, /*ranks=*/4), 4);
  EXPECT_EQ(threads_of_a_rank(/*present=*/4, /*cores=*/16, /*ranks=*/4), 4);  // MKL has divided them.
  EXPECT_EQ(threads_of_a_rank(/*present=*/2, /*cores=*/16, /*ranks=*/4), 2);  // The user has asked for fewer.
  EXPECT_EQ(threads_of_a_rank(/*present=*/2, /*cores=*/2, /*ranks=*/4), 1);
}

/// Checks the first step's gradient when the ranks share `rows` rows, which they may hold packed.
void expect_gradient_of_whole_batch(int size, std::int64_t rows, bool packed) {
  Rng rng(0);
  const Batch batch{randn(rng, {rows, 3}).to(at::kFloat), randn(rng, {rows, 2}).to(at::kFloat)};
  const MdnOptions shape{.inputs = 3, .targets = 2, .hidden = {17}};
  Mdn exact(shape, Rng(1));
  exact->to(at::kDouble);
  exact->loss({batch[0].to(at::kDouble), batch[1].to(at::kDouble)}, rng).mean().backward();
  std::vector<Tensor> expected = exact->parameters();
  for (Tensor& parameter : expected) parameter = parameter.grad();

  for (const at::Device device : devices()) {
    for (const bool fused : {true, false}) {
      const auto one_step = [&](const Ranks& ranks) {
        Tensor gradient;
        const auto keep = [&](const TrainState& state) {
          gradient = state.optimizer.at("moment1") / (1 - kernels::kBeta1);
        };
        const auto own = [&](const Tensor& all) { return all.slice(0, ranks.rank(), rows, ranks.size()); };
        RowSource source{own(batch[0]), own(batch[1])};
        if (packed) source.expand = [](const Tensor& x) { return x; };
        Mdn mdn(shape, Rng(1 + ranks.rank()));  // The first rank's start counts.
        Trainer(*mdn,
                {.epochs = 1,
                 .max_gradient_norm = 0,
                 .device = device,
                 .fused = fused,
                 .capture = false,
                 .ranks = &ranks},
                {.on_checkpoint = keep})
            .fit(source, {});
        return gradient;
      };
      EXPECT_TRUE(close(in_ranks(size, one_step)[0], flatten(expected), 1e-6))
          << size << " ranks on " << device;
    }
  }
}

TEST(Ranks, GiveTheGradientOfTheWholeBatch) {
  for (const int size : {1, 2, 3}) expect_gradient_of_whole_batch(size, 101, /*packed=*/false);
}

// With one row for each rank, the window's shuffle cannot change the batch.
TEST(Ranks, GiveTheGradientOfPackedRows) { expect_gradient_of_whole_batch(2, 2, /*packed=*/true); }

Tensor answers_of(const char* model, FitOptions options, const Ranks& ranks) {
  options.training.ranks = &ranks;
  return matrix(fit(model, mixed_table(600, 0), options).pipeline.predict(mixed_table(20, 1))).nan_to_num(0);
}

TEST(Ranks, AllEndWithOneModelThatIsAsGood) {
  const auto score = [](const Ranks& ranks) {
    const Pipeline model = fit("bnn", mixed_table(2000, 0),
                               {.targets = {"y"},
                                .ignore = {"label"},
                                .model = {{"method", "laplace"}},
                                .training = {.ranks = &ranks}})
                               .pipeline;
    return f64(model.evaluate(mixed_table(2000, 1)).nll);
  };
  const std::vector<Tensor> scores = in_ranks(2, score);
  EXPECT_EQ(number(scores[0]), number(scores[1]));
  EXPECT_NEAR(number(scores[0]), number(score(Ranks::alone())), 0.02);
}

TEST(Ranks, ShareOutMembersRecipesAndChainsWithoutChangingThem) {
  const std::vector<std::pair<const char*, FitOptions>> jobs{
      {"bnn", {.targets = {"y"}, .model = {{"members", 3}, {"hidden", {4}}}, .training = {.epochs = 5}}},
      {"auto", {.targets = {"y"}, .model = {{"effort", 0.01}}}},
      {"logistic",
       {.targets = {"label"},
        .ignore = {"y"},
        .model = {{"inference", "nuts"}, {"warmup", 50}, {"draws", 50}}}}};
  for (const auto& [model, options] : jobs) {
    const Tensor alone = answers_of(model, options, Ranks::alone());
    for (const Tensor& own : in_ranks(2, std::bind_front(answers_of, model, options)))
      EXPECT_TRUE(close(own, alone, 1e-5)) << model;
  }
}

TEST(Ranks, ShareOutASweep) {
  const auto scores = [](const Ranks& ranks) {
    const FitOptions options{.targets = {"y"}, .model = {{"hidden", {4}}}, .training = {.epochs = 2}};
    return matrix(sweep("mdn", mixed_table(100, 0), mixed_table(50, 1), {{{}, options}}, {.ranks = &ranks}),
                  {"runs", "nll", "nll_se"});
  };
  for (const Tensor& own : in_ranks(2, scores)) EXPECT_TRUE(close(own, scores(Ranks::alone())));
}

TEST(Threads, TheQuotaIsTheLeastOfAnyControlGroupAbove) {
  const auto quota_with = [](const std::map<std::string, std::string>& files) {
    const TemporaryFolder root;
    for (const auto& [name, text] : files) {
      std::filesystem::create_directories((root / name).parent_path());
      std::ofstream(root / name) << text << '\n';
    }
    return cores_in_quota(root / "");
  };
  EXPECT_EQ(quota_with({}), std::nullopt);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/cpu.max", "max 100000"}}),
            std::nullopt);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/cpu.max", "50000 100000"}}), 1);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/pod/job"},
                        {"sys/fs/cgroup/pod/cpu.max", "350000 100000"},
                        {"sys/fs/cgroup/pod/job/cpu.max", "800000 100000"}}),
            3);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "5:memory:/docker/a\n4:cpu,cpuacct:/docker/a"},
                        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000"},
                        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"}}),
            2);
}

}  // namespace
}  // namespace credence::test
