#include "tasks/text/vocabulary.h"

#include "support/common/failure.h"
#include "support/json/json.h"

namespace hexport {

void Vocabulary::read_ids(const Settings& model) {
  if (!model.has("vocab") || !model.json()["vocab"].is_object())
    fail("{}: \"vocab\" must be an object", model.source());
  for (const auto& [spelling, id] : model.json()["vocab"].get_ref<const Json::object_t&>()) {
    if (!id.is_number_unsigned() || id.get<uint64_t>() > kMaxToken) {
      fail("{}: the id of \"{}\" must be an integer from 0 to {}", model.source(), spelling, kMaxToken);
    }
    ids_.emplace(spelling, id.get<Token>());
  }
}

Token Vocabulary::id_of(const std::string& spelling) const {
  const auto found = ids_.find(spelling);
  return found == ids_.end() ? kNoToken : found->second;
}

std::vector<std::string> Vocabulary::pieces() const {
  std::vector<std::string> pieces;
  for (const auto& [spelling, token] : ids_) {
    if (token >= std::ssize(pieces)) pieces.resize(token + 1);
    pieces[token] = spelling;
  }
  return pieces;
}

}  // namespace hexport
