#include "tasks/classes/table.h"

#include <cmath>

#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/text_file.h"
#include "tasks/text/unicode.h"

namespace hexport {
namespace {

using Cells = std::vector<std::string>;

class TableReader {
 public:
  explicit TableReader(const Path& path) : name_(path.string()), text_(read_text(path)), rest_(text_) {
    std::string_view first = next_line();
    const bool is_declared = first.starts_with("sep=") && first.size() == 5;  // As Excel allows.
    for (const char separator : {',', ';', '\t'}) {
      if (is_declared ? first.back() == separator : split_fields(first, separator).size() > 1) separator_ = separator;
    }
    if (is_declared) first = next_line();
    headings_ = cells_of(first);
    if (headings_.size() < 2) fail("{} has no columns\n  separate them with commas, semicolons or tabs", name_);
    if (are_headings(headings_)) return;
    rows_.emplace_back(line_, headings_);
    for (size_t column = 0; std::string & heading : headings_) heading = std::to_string(++column);
  }

  Table read(const std::string& predicted) && {
    for (std::string_view line; !(line = next_line()).empty();) {
      const size_t count = rows_.emplace_back(line_, cells_of(line)).second.size();
      if (count != headings_.size())
        fail("line {} of {} has {}, and the first has {}", line_, name_, counted(count, "cell"), headings_.size());
    }
    if (rows_.empty()) fail("{} has headings, and no rows", name_);
    // Without a heading, the first column is the rows' numbers, as pandas and R write them.
    for (size_t column = headings_[0].empty() ? 1 : 0; column < headings_.size(); ++column) {
      if (std::ranges::any_of(rows_, [&](const auto& row) { return !row.second[column].empty(); }))
        columns_.push_back(column);
    }
    if (columns_.size() < 2) fail("{} needs a column to predict, and one to predict it from", name_);
    settle_decimal_marks();
    const size_t answer = column_named(predicted);
    std::erase(columns_, answer);

    Table table{Tensor({DType::kF32, {std::ssize(rows_), std::ssize(columns_)}}), {}, headings_[answer]};
    float* next = table.features.writable().data();
    for (const auto& [line, cells] : rows_) {
      for (const size_t column : columns_) *next++ = static_cast<float>(number_at(line, column, cells[column]));
      if (cells[answer].empty()) number_at(line, answer, cells[answer]);
      table.answers.push_back(cells[answer]);
    }
    return table;
  }

 private:
  /// The next that holds anything; empty at the end.
  std::string_view next_line() {
    while (!rest_.empty()) {
      const std::string_view line = take_line(rest_);
      ++line_;
      if (line.find_first_not_of(" \t,;") != line.npos) return line;
    }
    return {};
  }

  Cells cells_of(std::string_view line) const {
    Cells cells = split_fields(line, separator_);
    for (std::string& cell : cells) cell = to_nfc(strip_space(cell));
    return cells;
  }

  /// A row of data has at most one word, its class. Pandas heads an array's columns 0, 1, 2...
  bool are_headings(const Cells& cells) {
    const auto count_words = [](const Cells& row) {
      return std::ranges::count_if(row, [](std::string cell) {
        std::ranges::replace(cell, ',', '.');
        return !number_in(cell);
      });
    };
    const size_t first = cells[0].empty() ? 1 : 0;
    size_t counting = first;
    while (counting < cells.size() && cells[counting] == std::to_string(counting - first)) ++counting;
    std::string_view rest = rest_;
    return count_words(cells) > std::min<ptrdiff_t>(count_words(cells_of(take_line(rest))), 1) ||
           (counting - first > 2 && counting + 1 >= cells.size());
  }

  /// A comma in a number is a decimal mark, unless it could be one of thousands.
  void settle_decimal_marks() {
    std::string with_comma, with_point;
    bool is_sure = separator_ == ';';
    for (auto& [line, cells] : rows_) {
      for (std::string& cell : cells) {
        const size_t mark = cell.find_first_of(",.");
        if (mark == cell.npos) continue;
        const std::string plain = std::string(cell).replace(mark, 1, ".");
        if (!number_in(plain)) continue;
        (cell[mark] == ',' ? with_comma : with_point) = cell;
        is_sure = is_sure || (cell[mark] == ',' && (cell.size() - mark != 4 || cell.starts_with('0')));
        cell = plain;
      }
    }
    if (with_comma.empty() || (is_sure && with_point.empty())) return;
    fail(
        "{} has numbers such as {}, whose comma may or may not be a decimal mark\n  save it with decimal points, and "
        "without marks for thousands",
        name_, with_comma);
  }

  size_t column_named(const std::string& given) const {
    std::vector<size_t> found;
    for (const size_t column : columns_) {
      const std::string heading = lower_case(headings_[column]);
      const bool is_usual = heading == "label" || heading == "class" || heading == "target";
      if (given.empty() ? is_usual : headings_[column] == given) found.push_back(column);
    }
    if (found.size() == 1 || (given.empty() && found.empty())) return found.empty() ? columns_.back() : found[0];
    fail("{} has {} called {}\n  name one of these with --predict: {}", name_, counted(found.size(), "column"),
         given.empty() ? "label, class or target" : given, join(headings_));
  }

  double number_at(size_t line, size_t column, const std::string& cell) const {
    if (const std::optional<double> number = number_in(cell)) return *number;
    if (cell.empty())
      fail("line {} of {} has nothing in the column '{}'\n  drop such rows, or fill them in", line, name_,
           headings_[column]);
    fail(
        "line {} of {} has '{}' in the column '{}', which is no number\n  if that is the column to predict, name it "
        "with --predict; any other must hold numbers",
        line, name_, cell, headings_[column]);
  }

  std::string name_, text_;
  std::string_view rest_;
  size_t line_ = 0;
  char separator_ = ',';
  Cells headings_;
  std::vector<std::pair<size_t, Cells>> rows_;  // With their lines' numbers.
  std::vector<size_t> columns_;                 // Those that are used.
};

}  // namespace

bool is_table(const Path& path) { return extension_of(path) == ".csv" || extension_of(path) == ".tsv"; }

Table read_table(const Path& path, const std::string& predicted) { return TableReader(path).read(predicted); }

std::optional<double> number_in(std::string_view cell) {
  const std::optional<double> number = parse_number<double>(cell.substr(cell.starts_with('+') ? 1 : 0));
  return number && std::isfinite(*number) ? number : std::nullopt;
}

}  // namespace hexport
