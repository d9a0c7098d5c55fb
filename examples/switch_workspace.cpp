// Runs tools in one workspace, then rebuilds for another. Build it with:
//
//   g++ -std=c++20 switch_workspace.cpp $(pkg-config --cflags --libs beneath) -o switch_workspace
//
// usage: switch_workspace FIRST SECOND [HELPER]
// HELPER, from `pkg-config --variable=helper beneath`, is needed only if the installation has been moved.

#include <beneath/bundle.hpp>
#include <cstdio>
#include <string>

namespace {

int give_up(const beneath::Error& error) {
  std::fprintf(stderr, "%s\n", beneath::to_json({error.code, error.message, {}}).c_str());
  return 1;
}

void show(const beneath::ToolResult& result) { std::puts(beneath::to_json(result).c_str()); }

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return give_up({beneath::Code::invalid_arguments, "usage: switch_workspace FIRST SECOND [HELPER]", {}});
  beneath::BundleOptions options;
  options.start = argv[1];
  if (argc > 3) options.helper = argv[3];
  const auto bundle = beneath::RuntimeBundle::open(options);
  if (!bundle) return give_up(bundle.error());

  auto runtime = (*bundle)->runtime();
  beneath::CallOptions call;
  call.session = runtime->new_session("example");
  show(runtime->call("filesystem_write_file", {{"path", "note.txt"}, {"content", "first\n"}}, call));
  const std::string note = runtime->workspace_root() + "/note.txt";

  if (const auto rebuilt = (*bundle)->rebuild_workspace(argv[2]); !rebuilt) return give_up(rebuilt.error());
  runtime = (*bundle)->runtime();
  show(runtime->call("bash", {{"command", "echo second | tee note.txt"}}));
  // The first workspace is now out of reach.
  show(runtime->call("filesystem_read_file", {{"path", note}}));
  return 0;
}
