#include "launcher/policy/carry/filter.hpp"

#include <algorithm>

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/policy/carry/scrub.hpp"
#include "launcher/policy/carry/source.hpp"

namespace beneath::carry {
namespace {

void add_once(std::vector<std::string>& list, std::string item) {
  if (std::ranges::count(list, item) == 0) list.push_back(std::move(item));
}

// The length of the "~" or "$HOME" that starts a path, or 0.
std::size_t home_prefix(std::string_view text) {
  for (const std::string_view start : {"~/", "$HOME/", "${HOME}/"}) {
    if (text.starts_with(start)) return start.size() - 1;
  }
  return 0;
}

class Filter {
 public:
  Filter(const Patterns& patterns, policy::View& view, const CopyOf& copy_of, Filtered& result)
      : patterns_(patterns), view_(view), copy_of_(copy_of), result_(result) {}

  void take_table(const Node& table, Treatment inherited, Node& out) {
    for (const Node& child : table.children) {
      path_.push_back(child.key);
      const Patterns::Match match = patterns_.match(path_, view_.spec.root());
      Treatment treatment = match.exact != nullptr ? *match.exact : inherited;
      const bool is_open = treatment == Treatment::keep || treatment == Treatment::command;
      if (is_open && !match.by_name && !match.goes_deeper && names_a_credential(child.key)) {
        treatment = Treatment::reference;
      }
      take(child, treatment, match.goes_deeper, out);
      path_.pop_back();
    }
  }

 private:
  void take(const Node& node, Treatment treatment, bool goes_deeper, Node& out) {
    const bool passed_over = treatment == Treatment::skip || treatment == Treatment::own;
    if (passed_over && (node.is_scalar() || !goes_deeper)) return;
    Node copy{node.kind, scrubbed(node.key)};
    if (node.is_scalar()) {
      if (!take_scalar(node, treatment, copy)) return leave_out();
    } else if (!goes_deeper && (treatment == Treatment::unlisted || treatment == Treatment::omit)) {
      if (!node.children.empty()) leave_out();
      return;
    } else if (node.kind == Node::Kind::table) {
      take_table(node, treatment, copy);
    } else {
      take_list(node, treatment, goes_deeper, copy);
    }
    if (copy.children.empty() && !node.children.empty()) return;
    out.children.push_back(copy);
    if (treatment == Treatment::permission) add_twin(std::move(copy), out);
  }

  void take_list(const Node& list, Treatment treatment, bool goes_deeper, Node& out) {
    for (const Node& item : list.children) {
      take(item, treatment, goes_deeper, out);
      // In a command's words, one may say what the next is.
      word_before_ = item.text;
    }
    word_before_.clear();
  }

  bool take_scalar(const Node& node, Treatment treatment, Node& out) {
    const std::string_view value = unquoted(node.text);
    out.text = node.text;
    switch (treatment) {
      case Treatment::unlisted:
        return !path_.back().empty() && is_switch(value);
      case Treatment::reference:
        return is_switch(value) || value.empty() || is_small_number(value) || is_passed_reference(value);
      case Treatment::certificate:
        return open_certificate(value, out);
      case Treatment::keep:
      case Treatment::permission:
      case Treatment::command:
        if (node.kind == Node::Kind::literal && word_before_.empty()) return true;
        out.text = scrubbed(node.text);
        if (out.text != node.text) out.kind = Node::Kind::text;
        want_variables(out.text);
        if (treatment == Treatment::command) out.text = with_paths_moved(out.text);
        return true;
      default:
        return false;
    }
  }

  bool is_small_number(std::string_view value) const {
    return parse_number<std::uint16_t>(value) && !names_a_credential(path_.back());
  }

  // Many programs stop at a variable that is not set.
  bool is_passed_reference(std::string_view value) {
    const auto name = referenced_variable(value);
    if (!name) return false;
    if (!view_.variable_inside(*name).empty()) return true;
    add_once(result_.wanted, cat("--env ", *name));
    return false;
  }

  void want_variables(std::string_view text) {
    for (const std::string_view opening : {"${", "{env:"}) {
      for (std::size_t at = 0; (at = text.find(opening, at)) != std::string_view::npos; ++at) {
        const std::string name(referenced_variable(text.substr(at, text.find('}', at) - at + 1)).value_or(""));
        if (is_listed("HOME PWD TMPDIR", name) || policy::variable(name.c_str()).empty()) continue;
        if (view_.variable_inside(name).empty()) add_once(result_.wanted, "--env " + name);
      }
    }
  }

  bool open_certificate(std::string_view value, Node& out) {
    const std::string path = policy::expand_home(value);
    const auto source = path.starts_with('/') ? read_source(view_, path) : std::nullopt;
    if (!source || !*source) return false;
    const std::string& text = (*source)->text;
    if (text.find("CERTIFICATE-----") == std::string::npos || text.find("PRIVATE KEY") != std::string::npos)
      return false;
    if (path != value) out.text = path;
    return is_within(view_.spec.root(), (*source)->path) || view_.read(path);
  }

  // "~" is another directory inside, and what is carried has moved there.
  std::string with_paths_moved(std::string_view text) {
    constexpr std::string_view kBetweenWords = " \t\n\"'=;|&()";
    const std::string home = policy::user_home();
    std::string out;
    while (!text.empty()) {
      const std::string_view word = text.substr(0, std::max<std::size_t>(1, text.find_first_of(kBetweenWords)));
      text.remove_prefix(word.size());
      const std::size_t prefix = home_prefix(word);
      const std::string path = prefix > 0 ? cat(home, word.substr(prefix)) : std::string(word);
      const auto in_home = relative_to(home, path);
      if (const std::string copy = in_home ? copy_of_(*in_home) : ""; !copy.empty()) {
        out += prefix > 0 ? std::string(word) : copy;
      } else {
        out += in_home && want_readable(path) && shell_quote(home) == home ? path : std::string(word);
      }
    }
    return out;
  }

  // False if nothing is there that could be opened.
  bool want_readable(const std::string& path) {
    const Route route = trace_links(path);
    if (!route.exists) return false;
    if (view_.covers(route.end) || is_within(view_.spec.root(), route.end)) return true;
    const std::string& home = view_.spec.names.user_home;
    if (policy::is_too_wide(home, route.end) || policy::touches_credentials(home, route.end)) {
      leave_out(", which names a closed file");
      return false;
    }
    if (view_.planted_link(route) == nullptr) add_once(result_.wanted, "--read " + shell_quote(path));
    return true;
  }

  // A rule on ~/code/.env must still match that file. In "Read(...)" an absolute path has two slashes.
  static void add_twin(Node twin, Node& out) {
    std::string& spelled = twin.key.empty() ? twin.text : twin.key;
    const std::size_t start = home_prefix(spelled) > 0 ? 0 : spelled.find('(') + 1;
    const std::size_t prefix = home_prefix(std::string_view(spelled).substr(start));
    if (prefix == 0) return;
    spelled.replace(start, prefix, cat(start > 0 ? "/" : "", policy::user_home()));
    out.children.push_back(std::move(twin));
  }

  std::string scrubbed(const std::string& text) {
    std::string clean = scrub_argument(word_before_, text);
    if (clean != text) add_once(result_.left_out, "a credential in " + name());
    return clean;
  }

  std::string name() const {
    return path_.back().empty() ? "a line with no value" : scrub(join(path_, "."), Text::setting);
  }
  void leave_out(std::string_view why = {}) { add_once(result_.left_out, cat(name(), why)); }

  const Patterns& patterns_;
  policy::View& view_;
  const CopyOf& copy_of_;
  Filtered& result_;
  std::vector<std::string> path_;
  std::string word_before_;
};

void take_own(const Node& table, bool inherited, const Patterns& patterns, std::string_view root,
              std::vector<std::string>& path, Node& out) {
  for (const Node& child : table.children) {
    path.push_back(child.key);
    const Patterns::Match match = patterns.match(path, root);
    const bool own = match.exact != nullptr ? *match.exact == Treatment::own : inherited;
    if (match.goes_deeper && child.kind == Node::Kind::table) {
      Node part{child.kind, child.key};
      take_own(child, own, patterns, root, path, part);
      if (own || !part.children.empty()) out.children.push_back(std::move(part));
    } else if (own) {
      out.children.push_back(child);
    }
    path.pop_back();
  }
}

}  // namespace

Filtered filter(const Node& settings, const Patterns& patterns, policy::View& view, const CopyOf& copy_of) {
  Filtered result;
  Filter(patterns, view, copy_of, result).take_table(settings, Treatment::unlisted, result.kept);
  return result;
}

Node own_part(const Node& earlier, const Patterns& patterns, std::string_view root) {
  Node own;
  std::vector<std::string> path;
  take_own(earlier, false, patterns, root, path, own);
  return own;
}

}  // namespace beneath::carry
