// A program is refused unless each node has the type that its op infers, so a change to one number seldom gets as far
// as a kernel. This changes a shape or an attribute, and then mends all the types and places that follow from it.

#include "core/steps/step.h"
#include "fuzz/mutators/mutator.h"
#include "fuzz/seal.h"

namespace hexport::fuzz {
namespace {

using Nodes = flatbuffers::Vector<flatbuffers::Offset<stored::Node>>;

/// A bundle to read, and a copy to change: in a mutated one, a number may also be part of the metadata's structure.
class ProgramEditor {
 public:
  ProgramEditor(const Bytes& original, uint8_t* copy, const stored::Entry& entry)
      : original_(original), copy_(copy), entry_(entry), nodes_(*entry.program()->nodes()) {}

  /// FlatBuffers' verifier does not check that 64-bit items are aligned.
  bool can_edit() const {
    const auto is_aligned = [](const flatbuffers::Vector<int64_t>* numbers) {
      return reinterpret_cast<uintptr_t>(span_of(numbers).data()) % alignof(int64_t) == 0;
    };
    return nodes_.size() > 0 && std::all_of(nodes_.begin(), nodes_.end(), [&](const stored::Node* node) {
             return is_aligned(node->shape()) && is_aligned(node->attributes());
           });
  }

  void change(Dice& dice) {
    const stored::Node& node = *nodes_.Get(dice.below(nodes_.size()));
    const Span<const int64_t> numbers = span_of(node.role() == stored::Role::Op ? node.attributes() : node.shape());
    if (numbers.empty()) return;
    const int64_t& number = dice.pick(numbers);
    const int64_t changed = dice.instead_of(number);
    set(&number, changed);
    if (node.role() == stored::Role::Op || dice.one_in(2)) return;
    for (const stored::Node* other : nodes_) {  // An extent mostly has to agree with those of other tensors.
      for (const int64_t& extent : span_of(other->shape())) {
        if (extent == number) set(&extent, changed);
      }
    }
  }

  void mend() {
    uint64_t end = 0;
    for (const stored::Node* node : nodes_) {
      const Result<Type> type = type_for(*node);
      const Span<const int64_t> shape = span_of(node->shape());
      if (!type || std::ssize(shape) != type->rank()) return;
      types_.push_back({*type});
      for (int axis = 0; axis < type->rank(); ++axis) set(&shape[axis], type->shape[axis]);
      set(field_of<uint8_t>(node, stored::Node::VT_DTYPE), static_cast<uint8_t>(type->dtype));
      if (node->role() == stored::Role::Constant || node->role() == stored::Role::State) continue;
      set(field_of<uint64_t>(node, stored::Node::VT_OFFSET), end);
      end += round_up(type->bytes(), kAlignment);
    }
    set(field_of<uint64_t>(&entry_, stored::Entry::VT_ACTIVATION_BYTES), end);
  }

 private:
  uint8_t* in_copy(const void* place) const {
    return copy_ + (static_cast<const std::byte*>(place) - original_.data());
  }

  template <class T>
  void set(const T* place, T value) {
    if (place != nullptr) std::memcpy(in_copy(place), &value, sizeof value);
  }

  std::vector<int64_t> changed(const flatbuffers::Vector<int64_t>* vector) const {
    std::vector<int64_t> numbers(span_of(vector).size());
    if (!numbers.empty()) std::memcpy(numbers.data(), in_copy(vector->data()), span_of(vector).size_bytes());
    return numbers;
  }

  Result<Type> type_for(const stored::Node& node) const {
    if (node.role() != stored::Role::Op) return type_of(node.dtype(), changed(node.shape()));
    const StepKind* step = find_step(OpId{node.op()}, all_steps());
    HEXPORT_REQUIRE(step != nullptr, "no such op");
    std::vector<View> inputs;
    for (const uint32_t id : span_of(node.inputs())) inputs.push_back(id < types_.size() ? types_[id] : View());
    return step->infer(changed(node.attributes()), Inputs(inputs));
  }

  const Bytes& original_;
  uint8_t* copy_;
  const stored::Entry& entry_;
  const Nodes& nodes_;
  std::vector<View> types_;
};

}  // namespace
}  // namespace hexport::fuzz

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  using namespace hexport;
  fuzz::Dice dice(seed);
  const Bytes original = Bytes::copy_of(std::as_bytes(std::span(data, size)));
  const stored::Bundle* bundle = fuzz::metadata_in(original.span());
  if (bundle == nullptr || bundle->entries()->size() == 0 || dice.one_in(16))
    return LLVMFuzzerMutate(data, size, capacity);

  if (dice.one_in(2)) {  // Mostly in the metadata, and without moving what follows.
    const size_t end =
        dice.one_in(8) ? size : sizeof(Header) + reinterpret_cast<const Header*>(original.data())->metadata_size;
    const size_t start = dice.below(end), length = std::min<size_t>(32, size - start);
    LLVMFuzzerMutate(data + start, length, length);
  } else {
    fuzz::ProgramEditor editor(original, data, *bundle->entries()->Get(dice.below(bundle->entries()->size())));
    if (!editor.can_edit()) return LLVMFuzzerMutate(data, size, capacity);
    editor.change(dice);
    editor.mend();
  }
  return size;
}
