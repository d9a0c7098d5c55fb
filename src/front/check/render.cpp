#include "front/check/render.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "common/base/text.hpp"

namespace beneath::check {
namespace {

using Json = nlohmann::json;

// Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text) {
  return Json(text).dump(-1, ' ', true, Json::error_handler_t::replace);
}

std::string_view name_of(Verdict verdict) {
  return verdict == Verdict::allow ? "allow" : verdict == Verdict::deny ? "deny" : "skipped";
}

Layer normalizer_of(const Finding& finding) {
  if (finding.refusal) return {Verdict::deny, std::string(name_of(finding.refusal->code))};
  return {Verdict::allow, cat("resolves to ", finding.trace.relative.value_or(""))};
}

std::string describe(const Trace::Step& step) {
  if (!step.kind) return "outside the root";
  switch (*step.kind) {
    case FileKind::missing:
      return "does not exist";
    case FileKind::file:
      return "file";
    case FileKind::link:
      return cat("link -> ", step.target);
    case FileKind::other:
      return "special file";
    case FileKind::directory:
      break;
  }
  return step.place == "." ? "the root" : step.component == ".." ? cat("directory ", step.place) : "directory";
}

// The way down to the root is shown as one step.
std::vector<Trace::Step> shown_steps(const Trace& trace) {
  std::vector<Trace::Step> steps;
  for (const Trace::Step& step : trace.steps) {
    if (steps.empty() || steps.back().kind || steps.back().depth != step.depth) {
      steps.push_back(step);
      continue;
    }
    const std::string way = steps.back().component;
    steps.back() = step;
    steps.back().component = cat(way, way == "/" ? "" : "/", step.component);
  }
  return steps;
}

std::size_t columns_of(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; }));
}

std::string padded(std::string_view text, std::size_t width) {
  return cat(text, std::string(width - std::min(width, columns_of(text)), ' '));
}

}  // namespace

std::string render_json(const Finding& finding, std::string_view root) {
  std::vector<std::string> links;
  for (const Trace::Step& step : finding.trace.steps) {
    if (step.kind != FileKind::link) continue;
    links.push_back(cat(R"({"link":)", json_string(step.place), R"(,"target":)", json_string(step.target), '}'));
  }
  const auto& relative = finding.trace.relative;
  return cat(R"({"allowed":)", finding.allowed() ? "true" : "false", R"(,"code":")", name_of(finding.code()),
             R"(","path":)", json_string(finding.path), R"(,"root":)", json_string(root), R"(,"relative":)",
             relative ? json_string(*relative) : "null", R"(,"links":[)", join(links, ","),
             R"(],"layers":{"normalizer":")", name_of(normalizer_of(finding).verdict), R"(","openat2":")",
             name_of(finding.openat2.verdict), R"(","landlock":")", name_of(finding.landlock.verdict), "\"}}\n");
}

std::string render_text(const Finding& finding, std::string_view root, std::string_view operation, bool colour) {
  const auto paint = [&](Verdict verdict, std::string_view text) {
    const char* shade = verdict == Verdict::allow ? "32" : verdict == Verdict::deny ? "31" : "33";
    return colour ? cat("\033[", shade, 'm', text, "\033[0m") : std::string(text);
  };
  constexpr std::size_t kNarrowest = 10;
  constexpr std::size_t kWidest = 40;
  const auto steps = shown_steps(finding.trace);
  const auto label = [](const Trace::Step& step) {
    return cat(std::string(2 * static_cast<std::size_t>(step.depth), ' '), printable(step.component));
  };
  std::size_t width = kNarrowest;
  for (const Trace::Step& step : steps) width = std::clamp(columns_of(label(step)), width, kWidest);

  const std::string path = finding.code() == Code::invalid_path ? finding.refusal->context.at("path") : finding.path;
  std::string out = cat(operation, ' ', printable(shell_quote(path)), " in ", printable(root), '\n');
  for (const Trace::Step& step : steps) {
    const std::string text = printable(describe(step));
    const bool leaves = finding.escapes() && &step == &steps.back();
    out += cat("  ", padded(label(step), width), "  ", leaves ? paint(Verdict::deny, text) : text, '\n');
  }
  if (!steps.empty()) out += '\n';
  const auto add_layer = [&](std::string_view name, const Layer& layer) {
    out += cat("  ", padded(name, kNarrowest), "  ", paint(layer.verdict, padded(name_of(layer.verdict), 7)), "  ",
               printable(layer.note), '\n');
  };
  add_layer("normalizer", normalizer_of(finding));
  add_layer("openat2", finding.openat2);
  add_layer("landlock", finding.landlock);

  if (finding.allowed()) return cat(out, paint(Verdict::allow, "ALLOWED"), '\n');
  return cat(out, paint(Verdict::deny, "DENIED"), ' ',
             finding.refusal ? printable(finding.refusal->message) : "by the kernel alone", '\n');
}

}  // namespace beneath::check
