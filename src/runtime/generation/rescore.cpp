#include "runtime/generation/rescore.h"

#include <algorithm>
#include <numeric>

#include "tasks/text/sequence.h"

namespace hexport {

void rescore_likeliest(Span<float> logits, Span<const float> head_input, const Tensor& table) {
  constexpr size_t kLikeliest = 128;
  std::vector<Token> heap(std::min(kLikeliest, logits.size()));  // With the least likely first.
  const auto is_likelier = [&](Token a, Token b) { return logits[a] > logits[b]; };
  std::iota(heap.begin(), heap.end(), 0);
  std::ranges::make_heap(heap, is_likelier);
  for (auto token = static_cast<Token>(heap.size()); token < std::ssize(logits); ++token) {
    if (!is_likelier(token, heap.front())) continue;
    std::ranges::pop_heap(heap, is_likelier);
    heap.back() = token;
    std::ranges::push_heap(heap, is_likelier);
  }
  const Tensor rows = embed(table, sequence_of(heap));
  for (const float* row = rows.values().data(); const Token token : heap) {
    logits[token] = std::transform_reduce(head_input.begin(), head_input.end(), row, 0.0f);
    row += head_input.size();
  }
}

}  // namespace hexport
