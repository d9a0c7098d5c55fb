#include "front/check/options.hpp"

#include "common/base/text.hpp"

namespace beneath::check {
namespace {

Failure misuse(std::string_view what) { return fail(Code::invalid_arguments, cat(what, "; see sandbox-check --help")); }

Result<Operation> parse_operation(std::string_view name) {
  for (const Operation operation : {Operation::read, Operation::write, Operation::chdir}) {
    if (name == name_of(operation)) return operation;
  }
  return misuse(cat("--op takes read, write or chdir, not '", name, "'"));
}

}  // namespace

Result<Options> parse_options(std::span<const std::string_view> args) {
  Options options;
  bool flags_ended = false;
  for (std::size_t i = 0; i < args.size(); ++i) {
    const std::string_view word = args[i];
    if (flags_ended || !word.starts_with('-') || word == "-") {
      options.paths.emplace_back(word);
    } else if (word == "--") {
      flags_ended = true;
    } else if (word == "--json") {
      options.json = true;
    } else if (word == "--help" || word == "-h") {
      options.help = true;
    } else if (word == "--version") {
      options.version = true;
    } else if (word == "--op") {
      options.operation = TRY(parse_operation(++i < args.size() ? args[i] : ""));
    } else if (word.starts_with("--op=")) {
      options.operation = TRY(parse_operation(word.substr(word.find('=') + 1)));
    } else {
      return misuse(cat("unknown flag ", word));
    }
  }
  // A script that passes on a path named "--help" must not read the exit code as "allowed".
  if (options.help || options.version) {
    if (args.size() > 1) return misuse("--help and --version stand alone; put -- before paths that start with a dash");
    return options;
  }
  if (options.paths.size() < 2) return misuse("a root and at least one path are needed");
  options.root = std::move(options.paths.front());
  options.paths.erase(options.paths.begin());
  return options;
}

}  // namespace beneath::check
