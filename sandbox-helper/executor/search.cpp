// The tools that search a tree.

#include <algorithm>

#include "common/base/file.hpp"
#include "common/base/glob.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/executor/file_scanner.hpp"
#include "sandbox-helper/executor/place.hpp"
#include "sandbox-helper/executor/walk.hpp"

namespace beneath::executor {
namespace {

Result<Glob> compile_relative(std::string_view pattern) {
  while (pattern.starts_with("./")) pattern.remove_prefix(2);
  if (pattern.empty()) return fail(Code::invalid_arguments, "the glob is empty");
  Glob glob = TRY(Glob::compile(pattern));
  if (pattern.starts_with('/') || cat('/', pattern, '/').find("/../") != std::string::npos) {
    return fail(Code::invalid_arguments, "a glob cannot start with '/' or hold '..'; use dir to say where it starts");
  }
  return glob;
}

// As in an ignore file, a glob with no slash is about the name, at any depth.
Result<> filter_by_glob(std::string_view pattern, WalkPlan& plan) {
  const bool negated = pattern.starts_with('!');
  if (negated) pattern.remove_prefix(1);
  const Glob glob = TRY(compile_relative(cat(pattern.find('/') == std::string_view::npos ? "**/" : "", pattern)));
  plan.wants_directory = [=](std::string_view path) {
    return negated ? !glob.matches(path) : glob.may_match_below(path);
  };
  plan.wants_file = [=](std::string_view path) { return glob.matches(path) != negated; };
  return {};
}

class PathRules {
 public:
  static Result<PathRules> compile(const FileRequest& request, Findings& findings) {
    PathRules rules(request, findings);
    for (const PathRule& rule : request.path_rules) rules.globs_.push_back(TRY(Glob::compile(rule.glob)));
    return rules;
  }

  // Counts what it hides.
  bool hide(std::string_view path) const {
    for (std::size_t i = 0; i < globs_.size(); ++i) {
      const PathRule& rule = request_.path_rules[i];
      if (!globs_[i].matches(join_path(rule.glob.starts_with('/') ? request_.root : ".", path))) continue;
      if (rule.hide) findings_.remark(path, Findings::Remark::hidden);
      return rule.hide;
    }
    return false;
  }

 private:
  PathRules(const FileRequest& request, Findings& findings) : request_(request), findings_(findings) {}

  const FileRequest& request_;
  Findings& findings_;
  std::vector<Glob> globs_;
};

Result<> scan_entry(FileScanner& scanner, const WalkedFile& file, Findings& findings) {
  if (!file.regular) return {};
  const Fd fd(::openat(file.directory, file.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!fd) return pass_over(file.path, errno, findings);
  auto scanned = scanner.scan(fd.get(), file.path);
  if (scanned || scanned.error().error_number == 0) return scanned;
  return pass_over(file.path, scanned.error().error_number, findings);
}

}  // namespace

Result<FileOutput> grep(FileCall& call) {
  const FileRequest& request = call.request;
  if (request.context > kMaxContextLines) {
    return fail(Code::invalid_arguments, cat("context may be at most ", kMaxContextLines, " lines"));
  }
  TRY(call.checkpoint());
  const LineMatcher matcher = TRY(LineMatcher::make(request));
  Findings findings(request.limit > 0 ? request.limit : kDefaultGrepResults);
  const PathRules rules = TRY(PathRules::compile(request, findings));
  const auto everything = [](std::string_view) { return true; };
  const auto make_visit = [&]() -> WalkPlan::Visit {
    return [&, scanner = std::make_shared<FileScanner>(call, matcher, findings)](const WalkedFile& file) {
      return rules.hide(file.path) ? Result<>() : scan_entry(*scanner, file, findings);
    };
  };
  WalkPlan plan{everything, everything, make_visit, 8};
  if (!request.glob.empty()) TRY(filter_by_glob(request.glob, plan));

  auto walked = walk(call, plan, findings);
  if (!walked && walked.error().code == Code::not_a_directory) {
    const OpenFile file = TRY(open_regular(call.root, request.path));
    walked =
        rules.hide(request.path) ? Result<>() : FileScanner(call, matcher, findings).scan(file.fd.get(), request.path);
  }
  TRY(walked);
  return findings.answer();
}

Result<FileOutput> glob(FileCall& call) {
  const Glob glob = TRY(compile_relative(call.request.pattern));
  Findings findings(call.request.limit > 0 ? call.request.limit : kDefaultGlobResults);
  const PathRules rules = TRY(PathRules::compile(call.request, findings));
  const auto visit = [&](const WalkedFile& file) -> Result<> {
    if (!rules.hide(file.path)) findings.add(file.path, {printable(file.path) + '\n'});
    return {};
  };
  const WalkPlan plan{[&](std::string_view path) { return glob.may_match_below(path); },
                      [&](std::string_view path) { return glob.matches(path); }, [&] { return visit; }, 512};
  TRY(walk(call, plan, findings));
  return findings.answer();
}

}  // namespace beneath::executor
