#include "support/json/json.h"

#include "fuzz/mutators/mutator.h"
#include "fuzz/targets.h"

namespace hexport::fuzz {
namespace {

/// Each level gets its share, so that a long vocabulary does not hide a short list of settings.
Json& some_part(Json& json, Dice& dice) {
  return !json.is_structured() || json.empty() || dice.one_in(5) ? json : some_part(dice.pick(json), dice);
}

Json changed_value(const Json& value, Dice& dice) {
  static const Json others = Json::parse(R"([null, true, false, 0, -1, 0.5, 1e-40, 1e30, -1e300, "", [], [1e30], {}])");
  if (dice.one_in(4)) return dice.pick(others);
  if (value.is_boolean()) return !value.get<bool>();
  if (value.is_number_integer()) return dice.instead_of(value.get<int64_t>());
  return value.is_string() ? Json(with_bytes_changed(value.get<std::string>())) : dice.pick(others);
}

void change_json(Json& whole, Dice& dice) {
  const Json other = some_part(whole, dice);
  Json& part = some_part(whole, dice);
  if (!part.is_structured() || part.empty() || dice.one_in(4)) {
    part = dice.one_in(6) ? other : changed_value(part, dice);
  } else if (const auto item = std::next(part.begin(), dice.below(part.size())); dice.one_in(2)) {
    part.erase(item);
  } else if (part.is_array()) {
    part.push_back(Json(*item));
  } else {
    part[with_bytes_changed(item.key())] = Json(*item);
  }
}

}  // namespace
}  // namespace hexport::fuzz

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  using namespace hexport;
  fuzz::Dice dice(seed);
  Json json;
  if (dice.one_in(8) || !fuzz::attempt([&] { json = parse_json({reinterpret_cast<char*>(data), size}, ""); }))
    return LLVMFuzzerMutate(data, size, capacity);
  fuzz::change_json(json, dice);
  return fuzz::put_back(json.dump(-1, ' ', false, Json::error_handler_t::replace), data, size, capacity);
}
