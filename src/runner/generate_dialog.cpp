#include "qnn/sdk.h"
#include "runner/generate_command.h"
#include "support/failure.h"
#include "text/genie/open_dialog.h"

namespace hexport::cli {

Answer generate_dialog(GenerateOptions options, Reporter& reporter) {
  if (!options.dialog) throw UsageError("generate needs a bundle, or a Genie dialog as --config");
  if (options.session.backend != "auto" && options.session.backend != "htp")
    throw UsageError("a Genie dialog's binaries run only on --backend htp");
  GenieDialog& dialog = *options.dialog;
  dialog.npu = options.session.npu;
  options.prompts.raw = options.chat_template.empty();
  if (options.prompts.raw && (options.system || options.no_thinking))
    throw UsageError("a Genie dialog has no chat template, so --system and --no-thinking need --chat-template");
  dialog.kv_update = options.session.kv_update.value_or(dialog.kv_update);
  refuse_to_overwrite(options.profile, {dialog.config, dialog.tokenizer, dialog.extensions});
  for (const Path& binary : dialog.binaries) refuse_to_overwrite(options.profile, {binary});

  const auto load = [&] {
    return LoadedModel{.name = dialog.config.string(),
                       .decoder = open_dialog_decoder(dialog, reporter),
                       .language = {map_file(dialog.tokenizer), "", dialog.stop_tokens},
                       .backend = "htp",
                       .emulated = qnn::kEmulated};
  };
  return generate(load, options, reporter);
}

}  // namespace hexport::cli
