// The tools that search a tree.

#include <algorithm>

#include "base/file.hpp"
#include "base/glob.hpp"
#include "base/text.hpp"
#include "executor/file_scanner.hpp"
#include "executor/place.hpp"
#include "executor/walk.hpp"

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

Result<> scan_entry(FileScanner& scanner, const WalkedFile& file, Findings& findings) {
  if (!file.regular) return {};
  const Fd fd(::openat(file.directory, file.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!fd) return pass_over(file.path, errno, findings);
  auto scanned = scanner.scan(fd.get(), file.path);
  if (scanned || scanned.error().error_number == 0) return scanned;
  return pass_over(file.path, scanned.error().error_number, findings);
}

}  // namespace

Result<Answer> grep(Call& call) {
  const FileRequest& request = call.request;
  if (request.context > kMaxContextLines) {
    return fail(Code::invalid_arguments, cat("context may be at most ", kMaxContextLines, " lines"));
  }
  TRY(call.checkpoint());
  const LineMatcher matcher = TRY(LineMatcher::make(request));
  Findings findings(request.limit > 0 ? request.limit : kDefaultGrepResults);
  const auto everything = [](std::string_view) { return true; };
  const auto make_visit = [&]() -> WalkPlan::Visit {
    return [&findings, scanner = std::make_shared<FileScanner>(call, matcher, findings)](const WalkedFile& file) {
      return scan_entry(*scanner, file, findings);
    };
  };
  WalkPlan plan{everything, everything, make_visit, 8};
  if (!request.glob.empty()) TRY(filter_by_glob(request.glob, plan));

  auto walked = walk(call, plan, findings);
  if (!walked && walked.error().code == Code::not_a_directory) {
    walked =
        FileScanner(call, matcher, findings).scan(TRY(open_regular(call.root, request.path)).fd.get(), request.path);
  }
  TRY(walked);
  Answer answer = findings.answer();
  answer.metadata.push_back(number("binary_files", findings.count(Findings::Remark::binary)));
  if (const std::size_t count = findings.count(Findings::Remark::long_line)) {
    answer.metadata.push_back(number("long_lines", count));
  }
  return answer;
}

Result<Answer> glob(Call& call) {
  const Glob glob = TRY(compile_relative(call.request.pattern));
  Findings findings(call.request.limit > 0 ? call.request.limit : kDefaultGlobResults);
  const auto visit = [&](const WalkedFile& file) -> Result<> {
    findings.add(file.path, {printable(file.path) + '\n'});
    return {};
  };
  const WalkPlan plan{[&](std::string_view path) { return glob.may_match_below(path); },
                      [&](std::string_view path) { return glob.matches(path); }, [&] { return visit; }, 512};
  TRY(walk(call, plan, findings));
  return findings.answer();
}

}  // namespace beneath::executor
