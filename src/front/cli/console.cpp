#include "common/base/text.hpp"
#include "front/cli/bundle_flags.hpp"
#include "front/cli/commands.hpp"
#include "front/console/front.hpp"

namespace beneath::cli {
namespace {

Result<int> open_and_serve(Args args) {
  const PolicyFlags flags = TRY(parse_policy_flags(args));
  if (flags.rest.size() > 1) {
    return fail(Code::invalid_arguments, cat("unexpected '", flags.rest[1], "'; the console takes one directory"));
  }
  BundleOptions options = bundle_options(flags);
  if (!flags.rest.empty()) options.start = flags.rest[0];
  const auto bundle = TRY(RuntimeBundle::open(std::move(options)));
  TRY(bundle->runtime()->start());
  return console::serve(*bundle);
}

}  // namespace

int console(Args args) {
  const Result<int> status = open_and_serve(args);
  return status ? *status : complain(status.error(), status.error().code == Code::sandbox_unavailable ? 125 : 2);
}

}  // namespace beneath::cli
