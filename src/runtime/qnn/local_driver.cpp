#include "runtime/qnn/local_driver.h"

#include "runtime/qnn/graph_builder.h"
#include "runtime/qnn/loaded_graph.h"
#include "runtime/qnn/power.h"

namespace hexport::qnn {
namespace {

class LocalDriver final : public Driver {
 public:
  LocalDriver(const Path& folder, Settings settings, Announce announce)
      : board_(Board::open(folder)), settings_(std::move(settings)), announce_(std::move(announce)) {}

  Hardware hardware() override { return board_->hardware(); }

  std::vector<PackagedOp> register_packages(const std::vector<OpPackage>& packages) override {
    if (packages.empty()) return {};
    for (const OpPackage& package : packages) {
      announce_("registering the op package " + package.library);
      board_->register_package(package);
    }
    const Library& library = board_->library();
    const abi::Operation* operations = nullptr;
    uint32_t count = 0;
    library.call("list the op packages' operators", abi::kBackendGetOperations, library.backend(), &count, &operations);
    std::vector<PackagedOp> provided;
    for (const abi::Operation& op : std::span(operations, count)) {
      if (std::string_view(op.package) != abi::kBuiltInPackage) provided.push_back({op.package, op.name});
    }
    return provided;
  }

  std::vector<Rejection> validate(const GraphSpec& graph, const CompileOptions& options) override {
    return GraphBuilder(ContextBuilder(board_->started_library(), options), graph, options, announce_).validate();
  }

  Compiled compile(const GraphSpec& graph, const CompileOptions& options) override {
    std::unique_ptr<ContextBuilder> context = std::move(unfinished_);
    if (!context) context = std::make_unique<ContextBuilder>(board_->started_library(), options);
    Compiled compiled = GraphBuilder(*context, graph, options, announce_).finalize();
    if (options.more_follow) {
      unfinished_ = std::move(context);
    } else {
      compiled.binary = context->save();
    }
    return compiled;
  }

  ContextInfo describe(const Bytes& binary) override {
    announce_("reading a context binary");
    return Metadata(board_->library(), binary).describe();
  }

  int load(const Bytes& binary, const std::string& name) override {
    announce_("loading a context binary");
    const LoadedGraph& graph = loaded_.emplace_back(*board_, binary, name, settings_);
    if (!vote_) vote(graph.npu());
    return static_cast<int>(loaded_.size()) - 1;
  }

  void apply_section(int graph, const Bytes& section) override {
    announce_("applying an adapter's binary section");
    loaded_.at(graph).apply_section(section);
  }

  bool lends_memory() const override { return settings_.shared_buffers && SharedBuffer::is_available(); }

  Span<std::byte> lend(size_t bytes) override {
    std::optional<SharedBuffer> buffer = lends_memory() ? SharedBuffer::allocate(bytes) : std::nullopt;
    if (!buffer) return {};
    std::byte* const data = buffer->data();
    lent_.emplace(data, std::move(*buffer));
    return {data, bytes};
  }

  void execute(int graph, Span<const ByteSpan> inputs, Span<const Span<std::byte>> outputs) override {
    loaded_.at(graph).execute(inputs, outputs, lent_);
  }

  Usage usage(int graph) override {
    Usage usage = loaded_.at(graph).usage();
    const std::lock_guard lock(voted_mutex_);
    usage.tuning.insert(usage.tuning.begin(), voted_.begin(), voted_.end());
    return usage;
  }

 private:
  void vote(Npu& npu) {
    const uint32_t arch = board_->hardware().npu(settings_.npu).arch;
    vote_ = npu.hold([this, id = npu.id(), arch] {
      Vote vote = vote_for_power(board_->library(), id, arch, settings_);
      const std::lock_guard lock(voted_mutex_);
      voted_ = std::move(vote.outcome);
      return std::move(vote.client);
    });
  }

  std::shared_ptr<Board> board_;
  Settings settings_;
  Announce announce_;
  std::unique_ptr<ContextBuilder> unfinished_;
  std::deque<LoadedGraph> loaded_;
  LentBuffers lent_;
  std::mutex voted_mutex_;  // Another model's thread votes again when it restores the link.
  std::vector<Tuning> voted_;
  Held vote_;
};

}  // namespace

std::unique_ptr<Driver> open_local_driver(const Path& folder, const Settings& settings, Announce announce) {
  return std::make_unique<LocalDriver>(folder, settings, std::move(announce));
}

}  // namespace hexport::qnn
