// What a person types, and what a person or a script reads.

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>

#include "common/base/text.hpp"
#include "launcher/history/history.hpp"
#include "launcher/tools/json.hpp"

namespace beneath::history {
namespace {

constexpr std::size_t kMostLines = 60;
constexpr std::array<std::string_view, 3> kKindNames{"added", "modified", "deleted"};

std::string_view name_of(FileChange::Kind kind) { return kKindNames[static_cast<std::size_t>(kind)]; }

Result<std::chrono::seconds> parse_time(std::string_view text) {
  constexpr std::array kSeconds{1, 60, 3600, 86400};
  const std::size_t unit = text.empty() ? std::string::npos : std::string_view("smhd").find(text.back());
  const auto count = parse_number<std::uint16_t>(text.substr(0, text.size() - 1));
  if (unit != std::string::npos && count) return std::chrono::seconds(std::int64_t{*count} * kSeconds[unit]);
  return fail(Code::invalid_arguments, cat("--since: '", text, "' is not a time, such as 30s, 20m, 2h or 1d"));
}

std::string ids_of(const std::vector<StepInfo>& steps) {
  if (steps.size() == 1) return cat("step ", steps[0].id);
  return cat(steps.size(), " steps, from ", steps.front().id, " to ", steps.back().id);
}

std::string listed(const std::vector<std::string>& lines) {
  std::string text;
  for (std::size_t i = 0; i < std::min(lines.size(), kMostLines); ++i) text += cat("  ", printable(lines[i]), '\n');
  return lines.size() > kMostLines ? cat(text, "  and ", lines.size() - kMostLines, " more\n") : text;
}

// The tree under which a change is summed up, or nothing.
std::string_view tree_of(const FileChange& file, const std::vector<FileChange>& all) {
  const std::string_view path = file.path;
  if (const std::size_t git = cat('/', path, '/').find("/.git/"); git != std::string::npos)
    return path.substr(0, git + 4);
  if (!file.ignored) return {};
  for (std::size_t slash = path.find('/', 1);; slash = path.find('/', slash + 1)) {
    const std::string_view top = path.substr(0, slash);
    if (slash == std::string::npos) return file.is_directory ? top : std::string_view();
    const auto itself = std::ranges::lower_bound(all, top, {}, &FileChange::path);
    if (itself == all.end() || itself->path != top || itself->ignored) return top;
  }
}

}  // namespace

Result<Words> parse_words(std::span<const std::string> words, std::string_view flags) {
  Words parsed;
  StepChoice& choice = parsed.request.choice;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string flag = word->substr(0, word->find('='));
    const bool takes_value = flag == "--since" || flag == "--root";
    if (word->starts_with('-') && flag != "--since" && !is_listed(flags, takes_value ? flag : *word)) {
      return fail(Code::invalid_arguments, cat("unknown flag '", *word, "'"));
    }
    if (*word == "--") {
      parsed.request.paths.assign(word + 1, words.end());
      if (parsed.request.paths.empty() || std::ranges::count(parsed.request.paths, "") > 0)
        return fail(Code::invalid_arguments, "a path is missing after --");
      break;
    }
    if (takes_value) {
      if (flag == *word && word + 1 == words.end()) return fail(Code::invalid_arguments, flag + " needs a value");
      const std::string value = flag == *word ? *++word : word->substr(flag.size() + 1);
      if (flag == "--root") parsed.root = value;
      if (flag == "--since") choice.since = TRY(parse_time(value));
    } else if (word->starts_with('-')) {
      (*word == "--diff" ? parsed.diff : *word == "--json" ? parsed.json : parsed.request.force) = true;
    } else if (const auto step = parse_number<std::uint32_t>(*word); step && !choice.step) {
      choice.step = step;
    } else {
      return fail(Code::invalid_arguments, cat("'", *word, "' is not the number of one step",
                                               is_listed(flags, "--") ? "; paths go after --" : ""));
    }
  }
  if (choice.step && choice.since) return fail(Code::invalid_arguments, "give a step or --since, not both");
  if (parsed.diff && parsed.json) return fail(Code::invalid_arguments, "give --diff or --json, not both");
  return parsed;
}

std::string amount_of(std::int64_t bytes) {
  auto amount = static_cast<double>(bytes) / 1024;
  const char* unit = "KMGT";
  for (; amount >= 1000 && unit[1] != '\0'; ++unit) amount /= 1024;
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), amount < 10 ? "%.1f %ciB" : "%.0f %ciB", amount, *unit);
  return text.data();
}

std::string describe(const StepInfo& step) {
  std::tm parts{};
  std::array<char, 32> time{};
  const std::time_t started = step.started;
  std::strftime(time.data(), time.size(), "%F %T", ::localtime_r(&started, &parts));
  std::string what =
      step.undoes.empty() ? std::string(clip(step.command, 72)) : cat("undo of step ", step.undoes.front());
  if (step.undoes.size() > 1) what += cat(" to ", step.undoes.back());
  return cat("step ", step.id, "  ", time.data(), "  ", printable(what), step.undone ? "  (undone)" : "",
             step.running ? "  (going on)" : "", step.cut_short ? "  (cut short)" : "", '\n');
}

std::string describe(const Changes& changes) {
  if (changes.steps.empty()) return "No changes.\n";
  struct Sum {
    std::array<std::size_t, 3> counts{};
    std::size_t unsaved = 0;
  };
  std::map<std::string_view, Sum> sums;
  std::vector<std::string> lines;
  for (auto file = changes.files.begin(); file != changes.files.end(); ++file) {
    const std::string_view tree = tree_of(*file, changes.files);
    if (!tree.empty()) {
      ++sums[tree].counts[static_cast<std::size_t>(file->kind)];
      sums[tree].unsaved += file->saved ? 0 : 1;
      continue;
    }
    std::string kind(name_of(file->kind));
    kind.resize(10, ' ');
    lines.push_back(cat(kind, file->path, file->is_directory ? "/" : "", file->saved ? "" : "  (not saved)"));
  }
  std::vector<std::string> summed;
  for (const auto& [tree, sum] : sums) {
    std::vector<std::string> parts;
    for (std::size_t kind = 0; kind < kKindNames.size(); ++kind) {
      if (sum.counts[kind] > 0) parts.push_back(cat(sum.counts[kind], ' ', kKindNames[kind]));
    }
    if (sum.unsaved > 0) parts.push_back(cat(sum.unsaved, " not saved"));
    summed.push_back(cat("in ", tree, tree.ends_with(".git") ? "/: " : "/, ignored by git: ", join(parts, ", ")));
  }
  return cat(changes.steps.size() == 1 ? describe(changes.steps[0]) : ids_of(changes.steps) + '\n', listed(lines),
             listed(summed), changes.files.empty() ? "  nothing, on balance\n" : "");
}

std::string describe(const UndoResult& result, std::string_view undo_command) {
  if (!result.changed_since.empty()) {
    return cat("Nothing was undone, since these have been changed by something other than ", ids_of(result.steps),
               ":\n", listed(result.changed_since),
               "Add --force to undo over them, or name the paths to undo after --.\n");
  }
  std::vector<std::string> misses;
  misses.reserve(result.not_restored.size());
  for (const auto& [path, why] : result.not_restored) misses.push_back(cat(path, ": ", why));
  return cat("Undid ", ids_of(result.steps), misses.empty() ? ".\n" : ", except for:\n", listed(misses),
             result.own_step != 0 ? cat("To take that back: ", undo_command, ' ', result.own_step, '\n') : "");
}

std::string to_json(const Changes& changes) {
  std::vector<std::string> entries;
  entries.reserve(changes.files.size());
  for (const FileChange& file : changes.files) {
    entries.push_back(cat(R"({"path":)", json_string(file.path), R"(,"change":")", name_of(file.kind), '"',
                          file.saved ? "" : R"(,"saved":false)", '}'));
  }
  return cat(R"({"step":)", changes.steps.empty() ? "null" : cat(changes.steps.back().id), R"(,"changes":[)",
             join(entries, ","), "]}\n");
}

}  // namespace beneath::history
