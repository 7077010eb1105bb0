#include "api/run/generate.h"
#include "runtime/generation/genie/open_dialog.h"
#include "support/common/failure.h"

namespace hexport::api {

Answer generate_dialog(GenerateOptions options, Reporter& reporter) {
  if (!options.dialog) throw UsageError("generate needs a bundle, or a Genie dialog as --config");
  if (options.session.backend != "auto" && options.session.backend != "htp")
    throw UsageError("a Genie dialog's binaries run only on --backend htp");
  GenieDialog& dialog = *options.dialog;
  dialog.npu = options.session.npu;
  Manner& manner = options.manner;
  manner.raw = manner.chat_template.empty();
  manner.prefix = dialog.prefix;
  if (manner.raw && (manner.needs_template() || manner.no_thinking))
    throw UsageError(
        "a Genie dialog has no chat template, so --system, --messages, --tools and --no-thinking need --chat-template");
  dialog.kv_update = options.session.kv_update.value_or(dialog.kv_update);
  refuse_to_overwrite(options.profile, {dialog.config, dialog.tokenizer, dialog.extensions});
  refuse_to_overwrite(options.profile, dialog.binaries);

  const auto load = [&] { return load_dialog(dialog, options.embedding_table, options.adapters.loading, reporter); };
  return generate(load, options, reporter);
}

}  // namespace hexport::api
