#include "credence/training/inference/recorder.h"

#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

#include "credence/training/inference/library_call.h"

namespace credence::inference {
namespace {

using at::Tensor;

/// What the storages that depend on x hold. Since it tracks storages and not tensors, a view of any kind
/// needs no translation.
class Storages {
 public:
  explicit Storages(Graph& graph) : graph_(graph) {}

  [[nodiscard]] bool depends(const c10::IValue& value) const {
    if (value.isList())
      return std::ranges::any_of(value.toListRef(), std::bind_front(&Storages::depends, this));
    return value.isTensor() && value.toTensor().defined() && value.toTensor().has_storage() &&
           contents_.contains(key_of(value.toTensor()));
  }

  [[nodiscard]] Term read(const c10::IValue& value, bool may_share) const {
    if (!value.isTensor()) return {graph_, graph_.constant(value.toScalar().toDouble())};
    const Tensor& tensor = value.toTensor();
    if (!depends(value)) return Term::of(graph_, tensor, may_share);
    const Content& content = contents_.at(key_of(tensor));
    if (content.whole && fills_storage(tensor) && tensor.is_contiguous())
      return content.whole->reshape(tensor.sizes());
    return {graph_, tensor.sizes(), tensor.strides(), tensor.storage_offset(),
            [&](std::int64_t i) { return content.whole ? (*content.whole)[i] : content.cells[i]; }};
  }

  void write(const Tensor& tensor, const Term& result) {
    if (tensor.numel() == 0) return;
    const Term term = result.reshape(tensor.sizes());
    const auto [found, is_new] = contents_.try_emplace(key_of(tensor), tensor.storage().getWeakStorageImpl());
    Content& content = found->second;
    if (fills_storage(tensor)) {
      std::vector<std::int64_t> order(tensor.dim());
      std::ranges::iota(order, 0);
      std::ranges::stable_sort(order, std::greater{}, [&](std::int64_t axis) { return tensor.stride(axis); });
      content.whole = tensor.is_contiguous() ? term : term.permute(order);
      return;
    }
    if (is_new) content.whole = Term::of(graph_, tensor.as_strided({elements_of(tensor)}, {1}, 0), false);
    if (content.whole) {
      content.cells.resize(content.whole->numel());
      for (std::int64_t i = 0; Value& cell : content.cells) cell = (*content.whole)[i++];
      content.whole.reset();
    }
    for (std::int64_t i = 0; i < term.numel(); ++i) {
      std::int64_t cell = tensor.storage_offset();
      for (std::int64_t axis = tensor.dim(), rest = i; axis-- > 0; rest /= tensor.size(axis))
        cell += rest % tensor.size(axis) * tensor.stride(axis);
      content.cells[cell] = term[i];
    }
  }

 private:
  struct Content {
    /// This keeps the storage's address from being used again, but lets its memory go.
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;
    /// The elements are in this term, or else in `cells` once only some have been written.
    std::optional<Term> whole{};
    std::vector<Value> cells{};
  };

  static const void* key_of(const Tensor& tensor) { return tensor.storage().unsafeGetStorageImpl(); }
  static std::int64_t elements_of(const Tensor& tensor) {
    return static_cast<std::int64_t>(tensor.storage().nbytes() / tensor.element_size());
  }
  static bool fills_storage(const Tensor& tensor) {
    return tensor.numel() == elements_of(tensor) && tensor.is_non_overlapping_and_dense();
  }

  Graph& graph_;
  std::unordered_map<const void*, Content> contents_;
};

/// What the recorder knows of an operation by its name.
struct Operation {
  explicit Operation(const at::RecordFunction& call) {
    const std::optional<c10::OperatorName> full = call.operator_name();
    name = full ? full->name : call.name();
    if (full) handle = c10::Dispatcher::singleton().findSchema(*full);
    if (name.starts_with("aten::")) name.erase(0, 6);
    // An in-place operation has the same translation, since the result goes to whatever the output is.
    if (name.ends_with('_') && !name.ends_with("__")) name.pop_back();
    const bool has_out = full && full->overload_name.ends_with("out");
    translation = has_out ? nullptr : find_translation(name);
    if (!handle) return;
    const c10::FunctionSchema& schema = handle->schema();
    const c10::AliasInfo* alias = schema.returns().empty() ? nullptr : schema.returns()[0].alias_info();
    writes = schema.is_mutable();
    moves = !has_out && only_moves(name);
    is_composite = handle->hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd);
    reads_no_element = (alias != nullptr && !alias->isWrite()) || handle->hasTag(at::Tag::inplace_view) ||
                       name == "_unsafe_view" || name.ends_with("_like") || name.starts_with("new_");
    gives_tensors =
        !schema.returns().empty() && std::ranges::all_of(schema.returns(), [](const c10::Argument& own) {
          return own.type()->isSubtypeOf(*c10::TensorType::get()) ||
                 own.type()->isSubtypeOf(*c10::ListType::ofTensors());
        });
    can_be_called = gives_tensors && !has_out;
    sizes_by_values = handle->hasTag(at::Tag::dynamic_output_shape);
  }

  std::string name;
  std::optional<c10::OperatorHandle> handle;
  const Translation* translation = nullptr;
  bool writes = false, moves = false, is_composite = false, reads_no_element = false, gives_tensors = false,
       can_be_called = false, sizes_by_values = false;
};

/// Observes LibTorch's operations, and translates those that depend on x.
class Recorder {
 public:
  Recorder(Graph& graph, const Tensor& x) : graph_(graph), storages_(graph) {
    storages_.write(
        x, Term(graph, x.sizes(), [&](std::int64_t i) { return graph.element(graph.argument(), i); }));
  }

  /// LibTorch calls `enter` and `leave` around every operation, including those that another operation calls.
  /// `enter` translates the outermost one that it can, and `leave` ties the result to the output's memory.
  void enter(const at::RecordFunction& call) {
    if (busy_) return;
    ++depth_;
    if (settled_at_ > 0 || !failure_.empty()) return;
    guarded(call, [&] {
      const bool depends =
          std::ranges::any_of(call.inputs(), std::bind_front(&Storages::depends, &storages_));
      if (call.scope() == at::RecordScope::USER_SCOPE && !find_translation(call.name())) return;
      if (!depends || translate(call)) settled_at_ = depth_;
    });
  }

  void leave(const at::RecordFunction& call) {
    if (busy_) return;
    const int depth = depth_--;
    if (depth == settled_at_) {
      settled_at_ = 0;
      guarded(call, [&] {
        if (result_) storages_.write(call.outputs().at(0).toTensor(), *result_);
        if (kept_) keep(*kept_, call);
      });
      result_.reset();
      kept_.reset();
    } else if (!composites_.empty() && composites_.back().depth == depth) {
      // An operation that reads a number inside, as LAPACK's do to check for errors, is still a function of
      // its arguments.
      const Composite own = std::move(composites_.back());
      composites_.pop_back();
      if (failure_.empty() || !own.operation->can_be_called || own.operation->writes || takes_shape_) return;
      failure_.clear();
      guarded(call, [&] {
        keep(LibraryCall(*own.operation->handle,
                         call_of(c10::ArrayRef<const c10::IValue>(own.arguments.data(), own.arguments.size()),
                                 false)),
             call);
      });
    }
  }

  Recording finish(const std::vector<Tensor>& results) {
    if (!failure_.empty()) throw NotRecordable(failure_);
    for (const Tensor& result : results) made_.results.push_back(storages_.read(result, true));
    return std::move(made_);
  }

 private:
  /// An operation that is being recorded through those that it calls.
  struct Composite {
    int depth;
    const Operation* operation;
    std::vector<c10::IValue> arguments;
  };

  /// Runs `body` with recording paused, so that the recorder's own operations are ignored. It keeps any
  /// failure for `finish`, because LibTorch would swallow an exception.
  void guarded(const at::RecordFunction& call, c10::function_ref<void()> body) {
    const at::DisableRecordFunctionGuard unobserved;
    busy_ = true;
    try {
      body();
    } catch (const NotRecordable& why) {
      failure_ = c10::str("it calls ", call.name(), ": ", why.what());
    } catch (const std::exception&) {
      failure_ = c10::str("it calls ", call.name(), " with unusual arguments");
    }
    busy_ = false;
  }

  Call call_of(c10::ArrayRef<const c10::IValue> arguments, bool may_share) {
    return {graph_, arguments,
            [=, this](const c10::IValue& value) { return storages_.read(value, may_share); },
            std::bind_front(&Storages::depends, &storages_)};
  }

  /// Returns false if the operations that it calls are to be recorded instead.
  bool translate(const at::RecordFunction& observed) {
    const Operation& operation =
        operations_.try_emplace(std::pair(observed.name(), observed.overload_name()), observed).first->second;
    const Call call = call_of(observed.inputs(), !operation.writes);
    if (operation.translation != nullptr || operation.moves) {
      try {
        result_ = operation.moves && operation.handle ? rearrange(*operation.handle, operation.name, call)
                                                      : (*operation.translation)(call);
        return true;
      } catch (const Untranslated&) {
        if (!operation.handle) return false;
      }
    }
    if (operation.is_composite) {
      composites_.push_back(
          {depth_, &operation, std::vector<c10::IValue>(call.arguments.begin(), call.arguments.end())});
      return false;
    }
    if (operation.reads_no_element) return true;
    // Whole numbers as indices give a fixed shape, and a mask does not.
    const auto is_mask = [](const Tensor& tensor) { return tensor.scalar_type() == at::kBool; };
    takes_shape_ = operation.sizes_by_values &&
                   (operation.name != "index" || std::ranges::any_of(tensors_in(call.plain(1)), is_mask));
    if (takes_shape_) throw NotRecordable("its shape depends on a latent");
    if (!operation.can_be_called || !operation.handle)
      throw NotRecordable("it reads a number, as a branch would");
    kept_.emplace(*operation.handle, call);
    return true;
  }

  void keep(const LibraryCall& kept, const at::RecordFunction& call) {
    const std::vector<Tensor> outputs = tensors_in(call.outputs());
    for (std::size_t i = 0; const Term& term : kept.finish(outputs)) storages_.write(outputs[i++], term);
    made_.library_calls.emplace(call.name());
  }

  Graph& graph_;
  Storages storages_;
  std::map<std::pair<std::string, std::string>, Operation> operations_;
  std::vector<Composite> composites_;
  std::optional<Term> result_;
  std::optional<LibraryCall> kept_;
  Recording made_;
  std::string failure_;
  // Calls within the one at depth `settled_at_` need no more recording.
  int depth_ = 0, settled_at_ = 0;
  bool busy_ = false, takes_shape_ = false;
};

thread_local Recorder* active = nullptr;

}  // namespace

Recording record(Graph& graph, const TensorFunction& function, const Tensor& x) {
  const at::NoGradGuard no_grad;
  Recorder recorder(graph, x);
  std::vector<Tensor> results;
  {
    const auto enter = [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
      if (active != nullptr) active->enter(call);
      return nullptr;
    };
    const auto leave = [](const at::RecordFunction& call, at::ObserverContext* /*context*/) {
      if (active != nullptr) active->leave(call);
    };
    const at::CallbackHandle handle =
        at::addThreadLocalCallback(at::RecordFunctionCallback(enter, leave)
                                       .needsInputs(true)
                                       .needsOutputs(true)
                                       .scopes({at::RecordScope::FUNCTION, at::RecordScope::USER_SCOPE}));
    active = &recorder;
    const auto stop = c10::make_scope_exit([handle] {
      active = nullptr;
      at::removeCallback(handle);
    });
    results = function(x);
  }
  return recorder.finish(results);
}

}  // namespace credence::inference
