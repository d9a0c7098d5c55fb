// The tools that put the caller's text in a file.

#include <algorithm>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/executor/content.hpp"
#include "sandbox-helper/executor/file_call.hpp"
#include "sandbox-helper/executor/replacement.hpp"

namespace beneath::executor {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

// memmem takes linear time, which string_view::find does not.
std::size_t locate(std::string_view text, std::string_view part, std::size_t from) {
  const void* found = ::memmem(text.data() + from, text.size() - from, part.data(), part.size());
  return found == nullptr ? kNone : static_cast<const char*>(found) - text.data();
}

std::string replace_each(std::string_view text, std::string_view part, std::string_view replacement) {
  std::string out;
  out.reserve(text.size());
  for (std::size_t at = locate(text, part, 0); at != kNone; at = locate(text, part, 0)) {
    out.append(text.substr(0, at)).append(replacement);
    text.remove_prefix(at + part.size());
  }
  out += text;
  return out;
}

Failure too_large(const std::string& path) {
  return fail(Code::too_large, cat(path, ": an edited file may have at most ", kMaxEditBytes >> 20, " MiB"));
}

Failure no_match(const FileRequest& request, std::string text) {
  const char* hint = is_utf16(text)          ? "the file is UTF-16; convert it with iconv first"
                     : make_valid_utf8(text) ? "the file is not valid UTF-8, so match only around its other bytes"
                                             : "it must match exactly, white space included";
  return fail(Code::no_match, cat(request.path, ": search_string was not found: ", hint));
}

// Overlapping matches count, since either could be the one that was meant.
Result<> require_one_match(const FileRequest& request, std::string_view text, std::size_t first) {
  constexpr std::size_t kListed = 20;
  if (locate(text, request.pattern, first + 1) == kNone) return {};
  std::vector<std::string> lines;
  std::size_t line = 1;
  std::size_t counted = 0;
  std::size_t at = first;
  for (; at != kNone && lines.size() < kListed; at = locate(text, request.pattern, at + 1)) {
    line += count_newlines(text.substr(counted, at - counted));
    counted = at;
    lines.push_back(cat(line));
  }
  return fail(Code::ambiguous_match,
              cat(request.path, ": search_string occurs more than once, at lines ", join(lines, ", "),
                  at == kNone ? "" : " and more", "; include more of the text around it, or set replace_all"));
}

// Copies a file to its edited form, moving forward by offsets that count a CRLF as one byte if `folded`.
class Splicer {
 public:
  Splicer(std::string_view original, bool folded) : original_(original), folded_(folded) {
    out_.reserve(original.size());
  }

  void keep_until(std::size_t offset) {
    const std::size_t from = at_;
    drop_until(offset);
    out_ += original_.substr(from, at_ - from);
  }
  void drop_until(std::size_t offset) {
    if (!folded_) at_ = offset;
    for (; folded_ && offset_ < offset; ++offset_) at_ += original_.substr(at_).starts_with("\r\n") ? 2 : 1;
  }
  // Whether the current line ends in CRLF. An unended last line goes by the one before.
  bool in_crlf_line() {
    if (!folded_) return false;
    if (at_ >= line_end_) {
      line_end_ = std::min(original_.find('\n', at_), original_.size()) + 1;
      const std::size_t newline = original_.rfind('\n', line_end_ - 1);
      crlf_ = newline > 0 && original_[newline - 1] == '\r';
    }
    return crlf_;
  }
  std::string& out() { return out_; }

 private:
  std::string_view original_;
  bool folded_;
  std::string out_;
  std::size_t at_ = 0;
  std::size_t offset_ = 0;
  std::size_t line_end_ = 0;
  bool crlf_ = false;
};

struct Edited {
  std::string text;
  std::size_t replacements = 0;
  struct stat source{};
};

Result<Edited> apply(const FileRequest& request, std::string original) {
  // A search string with a CR in it is about line endings, and is taken byte for byte.
  const bool folded = request.pattern.find('\r') == kNone && locate(original, "\r\n", 0) != kNone;
  const std::string with_lf = folded ? replace_each(original, "\r\n", "\n") : "";
  const std::string_view text = folded ? with_lf : original;
  const std::string_view old = request.pattern;
  const std::size_t first = locate(text, old, 0);
  if (first == kNone) return no_match(request, std::move(original));
  if (!request.replace_all) TRY(require_one_match(request, text, first));

  // What both strings start and end with is left as it is in the file, whose endings may be mixed.
  const std::string whole = folded ? replace_each(request.content, "\r\n", "\n") : request.content;
  const std::size_t head = std::ranges::mismatch(old, whole).in1 - old.begin();
  const std::size_t tail = std::mismatch(old.rbegin(), old.rend() - static_cast<std::ptrdiff_t>(head), whole.rbegin(),
                                         whole.rend() - static_cast<std::ptrdiff_t>(head))
                               .first -
                           old.rbegin();
  const std::string_view inserted = std::string_view(whole).substr(head, whole.size() - head - tail);
  const std::string inserted_crlf = folded ? replace_each(inserted, "\n", "\r\n") : "";

  Splicer splicer(original, folded);
  std::size_t count = 0;
  for (std::size_t at = first; at != kNone; at = locate(text, old, at + old.size()), ++count) {
    splicer.keep_until(at + head);
    splicer.out() += splicer.in_crlf_line() ? inserted_crlf : inserted;
    splicer.drop_until(at + old.size() - tail);
    if (splicer.out().size() > kMaxEditBytes) return too_large(request.path);
  }
  splicer.keep_until(text.size());
  if (splicer.out().size() > kMaxEditBytes) return too_large(request.path);
  return Edited{std::move(splicer.out()), count};
}

Result<Edited> edited_form(FileCall& call, const Place& place) {
  const FileRequest& request = call.request;
  const OpenFile file = TRY(place.open_regular());
  if (file.size() > kMaxEditBytes) return too_large(request.path);
  const std::size_t most_matches = request.replace_all ? file.size() / request.pattern.size() : 1;
  if (file.size() + most_matches * request.content.size() > kQuickBytes) TRY(call.checkpoint());
  std::string original = TRY(read_start(file.fd.get(), file.size(), request.path));
  Edited edited = TRY(apply(request, std::move(original)));
  edited.source = file.status;
  return edited;
}

Fill fill_with(std::string_view text, const Place& place) {
  return [text, &place](int fd) -> Result<> {
    const auto written = write_all(fd, text);
    if (!written) return fail_errno(place.path(), written.error().error_number);
    return {};
  };
}

}  // namespace

Result<FileOutput> write_file(FileCall& call) {
  const FileRequest& request = call.request;
  if (request.path == ".") return fail_errno(".", EISDIR);
  if (request.content.size() > kQuickBytes) TRY(call.checkpoint());
  const Place place = TRY(Place::find(call.root, request.path, Parents::create));
  Replacement replacement = TRY(Replacement::begin(call, place));
  TRY(replacement.commit(fill_with(request.content, place), Replacement::Over::anything));
  return FileOutput{cat("wrote ", request.content.size(), " bytes to ", printable(request.path), replacement.remark()),
                    {number("size", request.content.size()), flag("created", !replacement.old())}};
}

Result<FileOutput> edit(FileCall& call) {
  const FileRequest& request = call.request;
  if (request.pattern.empty()) return fail(Code::invalid_arguments, "search_string is empty");
  if (request.path == ".") return fail_errno(".", EISDIR);
  const Place place = TRY(Place::find(call.root, request.path, Parents::must_exist));
  // Tried before taking a turn, so that an edit that cannot apply writes nothing at all.
  Edited edited = TRY(edited_form(call, place));
  Replacement replacement = TRY(Replacement::begin(call, place));
  // Two writes in place can leave the same size and time.
  if (replacement.is_in_place() || !is_unchanged(edited.source, replacement.old())) {
    edited = TRY(edited_form(call, place));
  }
  TRY(replacement.commit(fill_with(edited.text, place), Replacement::Over::old_content));
  return FileOutput{cat("replaced ", edited.replacements, edited.replacements == 1 ? " match in " : " matches in ",
                        printable(request.path), replacement.remark()),
                    {number("replacements", edited.replacements), number("size", edited.text.size())}};
}

}  // namespace beneath::executor
