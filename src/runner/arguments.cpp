#include "runner/arguments.h"

#include <getopt.h>

#include <charconv>

#include "engine/session.h"
#include "support/failure.h"

namespace hexport::runner {
namespace {

[[noreturn]] void refuse(std::string_view reason) { throw UsageError(fmt::format("{}\n  {}", reason, kUsage)); }

int parse_threads(std::string_view text) {
  int threads = 0;
  if (std::from_chars(text.begin(), text.end(), threads).ptr != text.end() || threads < 1 || threads > kMaxThreads) {
    refuse(fmt::format("--threads takes a number from 1 to {}: not '{}'", kMaxThreads, text));
  }
  return threads;
}

}  // namespace

std::optional<RunOptions> parse_arguments(int argc, char** argv) {
  constexpr option kOptions[] = {{"output", required_argument, nullptr, 'o'},
                                 {"threads", required_argument, nullptr, 't'},
                                 {"help", no_argument, nullptr, 'h'},
                                 {}};
  RunOptions options;
  for (int letter = 0; (letter = getopt_long(argc, argv, ":o:h", kOptions, nullptr)) != -1;) {
    switch (letter) {
      case 'o': options.output = optarg; break;
      case 't': options.threads = parse_threads(optarg); break;
      case 'h': return std::nullopt;
      case ':': refuse(fmt::format("{} needs a value", argv[optind - 1]));
      default: refuse("there is no option " + (optopt != 0 ? fmt::format("-{:c}", optopt) : argv[optind - 1]));
    }
  }
  const std::vector<Path> words(argv + optind, argv + argc);
  if (words.empty()) refuse("say what to do");
  if (words[0] != "run") refuse(fmt::format("there is no command '{}'", words[0].string()));
  if (words.size() < 3 || options.output.empty()) refuse("run needs a bundle, an input and -o");
  options.bundle = words[1];
  options.inputs.assign(words.begin() + 2, words.end());
  return options;
}

}  // namespace hexport::runner
