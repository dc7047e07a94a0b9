#include "credence/training/inference/library_call.h"

#include <map>

#include <torch/csrc/autograd/autograd.h>

#include "credence/training/inference/density.h"

namespace credence::inference {
namespace {

/// For each operation that only moves elements, the arguments that they come from.
const std::map<std::string_view, std::vector<std::size_t>> kSources{{"cat", {0}},
                                                                    {"stack", {0}},
                                                                    {"index", {0}},
                                                                    {"index_select", {0}},
                                                                    {"gather", {0}},
                                                                    {"take", {0}},
                                                                    {"masked_select", {0}},
                                                                    {"flip", {0}},
                                                                    {"repeat", {0}},
                                                                    {"roll", {0}},
                                                                    {"tril", {0}},
                                                                    {"triu", {0}},
                                                                    {"diag_embed", {0}},
                                                                    {"constant_pad_nd", {0}},
                                                                    {"embedding", {0}},
                                                                    {"index_put", {0, 2}},
                                                                    {"index_copy", {0, 3}},
                                                                    {"scatter", {0, 3}},
                                                                    {"masked_scatter", {0, 2}}};

/// Returns the value with `change` applied to each of its tensors.
c10::IValue with_tensors(const c10::IValue& value, c10::function_ref<Tensor(const Tensor&)> change) {
  if (value.isTensor()) return value.toTensor().defined() ? c10::IValue(change(value.toTensor())) : value;
  if (!value.isList()) return value;
  const c10::impl::GenericList list = value.toList().copy();
  for (std::size_t i = 0; i < list.size(); ++i) list.set(i, with_tensors(list.get(i), change));
  return list;
}

}  // namespace

std::vector<Tensor> tensors_in(c10::ArrayRef<c10::IValue> values) {
  std::vector<Tensor> all;
  for (const c10::IValue& value : values)
    with_tensors(value, [&](const Tensor& tensor) { return all.emplace_back(tensor); });
  return all;
}

bool only_moves(std::string_view name) { return kSources.contains(name); }

Term rearrange(const c10::OperatorHandle& operation, std::string_view name, const Call& call) {
  torch::jit::Stack stack(call.arguments.begin(), call.arguments.end());
  const std::vector<std::size_t>& sources = kSources.at(name);
  // The number 0 stands for padding.
  Value padding = call.graph.constant(0);
  if (name == "constant_pad_nd")
    padding = call.graph.constant(std::exchange(stack[2], 0).toScalar().toDouble());
  const bool adds = name == "index_put" ? stack[3].toBool()
                                        : name == "scatter" && (stack.size() > 4 || !stack[3].isTensor());
  if (adds) throw Untranslated();
  std::vector<Term> terms;
  std::vector<std::int64_t> firsts{1};
  for (std::size_t i = 0; i < stack.size(); ++i) {
    if (!std::ranges::contains(sources, i)) {
      if (call.depends(stack[i])) throw Untranslated();
      continue;
    }
    stack[i] = with_tensors(stack[i], [&](const Tensor& tensor) {
      terms.push_back(call.term_of(tensor));
      const std::int64_t first = firsts.back();
      return at::arange(first, firsts.emplace_back(first + tensor.numel()), tensor.options().dtype(at::kLong))
          .view(tensor.sizes());
    });
  }
  operation.callBoxed(stack);
  const Tensor numbers = stack.at(0).toTensor().cpu().contiguous();
  const auto* number = numbers.const_data_ptr<std::int64_t>();
  return {call.graph, numbers.sizes(), [&](std::int64_t i) {
            if (number[i] == 0) return padding;
            const std::ptrdiff_t own = std::ranges::upper_bound(firsts, number[i]) - firsts.begin() - 1;
            return terms[own][number[i] - firsts[own]];
          }};
}

LibraryCall::LibraryCall(c10::OperatorHandle operation, const Call& call) : operation_(std::move(operation)) {
  for (const c10::IValue& argument : call.arguments) {
    arguments_.push_back(with_tensors(argument, [&](const Tensor& tensor) {
      varies_.push_back(call.depends(tensor));
      if (varies_.back()) inputs_.push_back(call.term_of(tensor));
      return tensor.detach().clone();
    }));
  }
}

std::vector<Term> LibraryCall::finish(const std::vector<Tensor>& outputs) const {
  const auto run = [operation = operation_, arguments = arguments_, varies = varies_](
                       std::span<const double> input, std::span<double> output) -> compiler::Pullback {
    const at::AutoGradMode with_grad(true);
    const Tensor flat = tensor_of(input).requires_grad_();
    torch::jit::Stack stack;
    std::int64_t first = 0;
    for (std::size_t number = 0; const c10::IValue& argument : arguments) {
      const bool is_written = stack.empty() && operation.schema().is_mutable();
      stack.push_back(with_tensors(argument, [&](const Tensor& like) {
        const Tensor own = varies[number++]
                               ? flat.narrow(0, std::exchange(first, first + like.numel()), like.numel())
                                     .view(like.sizes())
                                     .to(like.options())
                               : like;
        return is_written ? own.clone() : own;
      }));
    }
    std::vector<Tensor> parts;
    try {
      operation.callBoxed(stack);
      for (const Tensor& part : tensors_in(stack)) parts.push_back(part.flatten().to(at::kCPU, at::kDouble));
    } catch (const c10::LinAlgError&) {  // A trajectory has strayed to where a matrix is singular.
      std::ranges::fill(output, NAN);
      return {};
    }
    const Tensor result = parts.size() == 1 ? parts[0].contiguous() : at::cat(parts);
    if (result.numel() != std::ssize(output))
      throw std::invalid_argument(operation.operator_name().name + " changes its shape from draw to draw");
    std::copy_n(result.const_data_ptr<double>(), output.size(), output.begin());
    if (!result.requires_grad()) return {};
    return [=](std::span<const double> by_output, std::span<double> by_input) {
      samplers::add_scaled(by_input, 1,
                           vector_of(torch::autograd::grad({result}, {flat}, {tensor_of(by_output)})[0]));
    };
  };
  Graph& graph = inputs_.at(0).graph();
  std::int64_t count = 0;
  for (const Tensor& output : outputs) count += output.numel();
  const Value all =
      graph.call(std::make_shared<const compiler::Function>(run), laid_out(graph, inputs_), count);
  std::vector<Term> terms;
  for (std::int64_t first = 0; const Tensor& output : outputs) {
    terms.emplace_back(graph, output.sizes(), [&](std::int64_t i) { return graph.element(all, first + i); });
    first += output.numel();
  }
  return terms;
}

}  // namespace credence::inference
